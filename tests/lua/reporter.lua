-- Prints failures and skips in full, and closes with "lua: N passed, N failed, N skipped".

return function()
  local busted = require "busted"
  local handler = require "busted.outputHandlers.base"()

  busted.subscribe({ "exit" }, function()
    for _, skipped in ipairs(handler.pendings) do
      print("SKIPPED " .. skipped.name .. (skipped.message and ": " .. tostring(skipped.message) or ""))
    end
    for _, list in ipairs { handler.failures, handler.errors } do
      for _, failure in ipairs(list) do
        print(("FAILED %s\n%s\n"):format(failure.name, tostring(failure.message)))
      end
    end
    local failed = handler.failuresCount + handler.errorsCount
    print(("lua: %d passed, %d failed, %d skipped"):format(handler.successesCount, failed, handler.pendingsCount))
    return nil, true
  end)

  return handler
end
