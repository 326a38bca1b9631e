print(7 / 2)
print(6 / 2)
