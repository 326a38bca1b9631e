print({}, coroutine.create(function() end))
