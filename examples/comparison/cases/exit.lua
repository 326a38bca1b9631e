print("leaving early")
os.exit(3)
