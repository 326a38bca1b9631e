local line = "the quick brown fox"
print(line:upper(), #line, line:find("brown"))
print((line:gsub("%w+", string.reverse)))
print(("%5s|%-5s|%05.1f"):format("ab", "cd", 3.14159))
