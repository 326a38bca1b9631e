local function squares(last)
  return coroutine.wrap(function()
    for number = 1, last do coroutine.yield(number * number) end
  end)
end
for square in squares(5) do print(square) end
