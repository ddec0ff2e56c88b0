-- The Jupyter kernel: answers the requests of version 5.3 of the messaging protocol. runtime/host/jupyter.c carries
-- and signs them.

local complete = require "neap.prompt.complete"
local console = require "neap.prompt.console"
local display = require "neap.prompt.display"
local errors = require "neap.errors"
local failure = require "neap.failure"
local field = require "neap.field"
local host = require "neap.native.host"
local json = require "neap.json"
local running = require "neap.debug.running"
local sessions = require "neap.prompt.session"
local tree = require "neap.tree"

local kernel = {}

local CHANNELS = { "shell", "control", "stdin", "iopub", "hb" }
local POLL_SECONDS = 0.25
local BATCH_SECONDS = 0.02 -- cells that were sent together arrive within this of each other

---@class neap.Request
---@field channel string
---@field identities string[]
---@field header string as it came
---@field type string
---@field content table
---@field is_dropped boolean? whether it was waiting behind a cell that failed

---@class neap.Kernel
---@field wire neap.Wire
---@field session neap.Session
---@field count integer of the cells run so far
---@field history string[] their code
---@field seen table<string, boolean> signatures, so that no message counts twice
---@field request neap.Request the one being answered
---@field waiting neap.Request[] received, and still to be answered
---@field is_done boolean?

---@param self neap.Kernel
---@return neap.Request?
local function receive(self, channel, seconds)
  local from, identities, header, content, signature = self.wire.receive(channel, seconds)
  local ok, fields, body = pcall(function()
    return json.decode(header), json.decode(content)
  end)
  if from and ok and type(fields) == "table" and type(body) == "table" and not self.seen[signature] then
    self.seen[signature] = signature ~= ""
    local type = tostring(fields.msg_type)
    return { channel = from, identities = identities, header = header, type = type, content = body }
  end
end

---Comes before the reply to a failed cell, so that a cell which is sent after that reply always runs.
---@param self neap.Kernel
local function drop_waiting(self)
  local request = receive(self, "shell", BATCH_SECONDS)
  while request do
    request.is_dropped = true
    table.insert(self.waiting, request)
    request = receive(self, "shell", BATCH_SECONDS)
  end
end

local function publish(self, type, content, parent)
  self.wire.publish(type, json.encode(content), parent)
end

-- The protocol counts characters, and Lua bytes.

local function characters_in(code)
  return select(2, code:gsub("[^\128-\191]", ""))
end

local function before_cursor(content)
  local code, count = content.code, 0
  for at in code:gmatch "()[^\128-\191]" do
    if count == content.cursor_pos then
      return code:sub(1, at - 1)
    end
    count = count + 1
  end
  return code
end

---@param self neap.Kernel
---@return neap.Notebook
local function notebook_of(self)
  local notebook = {}
  function notebook.display(bundle)
    if not self.request.content.silent then
      publish(self, "display_data", { data = bundle, metadata = {}, transient = {} })
    end
  end
  function notebook.read(prompt)
    local request = self.request
    if not request.content.allow_stdin then
      return nil
    end
    repeat -- A late answer to an interrupted question is none to this one.
    until not receive(self, "stdin", 0)
    local question = json.encode { prompt = prompt, password = false }
    self.wire.send("stdin", request.identities, "input_request", request.header, question)
    while not host.interrupted() do
      local reply = receive(self, "stdin", POLL_SECONDS)
      if reply and reply.type == "input_reply" then
        return reply.content.value ~= "\4" and tostring(reply.content.value) or nil
      end
    end
    return "quit"
  end
  return notebook
end

---Runs code where Ctrl-C can reach it, and hands its values on.
---@return table? fault as the protocol has it
local function evaluate(self, code, take)
  local problem = failure.catch(function()
    local chunk, fault = self.session:compile(code, ("cell %d"):format(self.count))
    host.clear_interrupt()
    host.defer_interrupts(false)
    take((chunk or error(fault, 0))())
    host.defer_interrupts(true)
  end)
  host.defer_interrupts(true)
  host.clear_interrupt()
  running.skips_breakpoints = false
  if problem then
    local lines = { problem.message }
    for i, call in ipairs(problem.calls) do
      lines[i + 1] = "  called from " .. call
    end
    local name = problem.status == failure.INTERRUPTED and "Interrupted" or "Error"
    return { ename = name, evalue = problem.message, traceback = lines }
  end
end

local function publish_result(self, ...)
  if select("#", ...) == 0 or self.request.content.silent then
    return
  end
  local data = { ["text/plain"] = display.values(...) }
  -- A field is drawn as well as described.
  if select("#", ...) == 1 and field.is_field(...) then
    local notebook = console.notebook
    console.notebook = tree.merge(notebook, {
      display = function(bundle)
        data = tree.merge(bundle, data)
      end,
    })
    pcall(require("neap.show").show, ...)
    console.notebook = notebook
  end
  publish(self, "execute_result", { execution_count = self.count, data = data, metadata = {} })
end

local function user_expressions(self, expressions)
  local results = {}
  for name, code in pairs(expressions) do
    local fault = evaluate(self, tostring(code), function(...)
      results[name] = { status = "ok", data = { ["text/plain"] = display.values(...) }, metadata = {} }
    end)
    results[name] = fault and tree.merge(fault, { status = "error" }) or results[name]
  end
  return results
end

-- Each takes a request's content, and gives the reply's.
local ANSWERS = {}

---@param server neap.Kernel
function ANSWERS.execute(server, content)
  if server.request.is_dropped then
    return { status = "aborted", execution_count = server.count }
  end
  if not content.silent and content.store_history ~= false then
    server.count = server.count + 1
    server.history[server.count] = content.code
  end
  if not content.silent then
    publish(server, "execute_input", { code = content.code, execution_count = server.count })
  end
  local subject = content.code:match "^%s*([%w_.:]+)%?%s*$" or content.code:match "^%s*%?([%w_.:]+)%s*$"
  local fault = evaluate(server, subject and ("help(%s)"):format(subject:gsub(":", ".")) or content.code, function(...)
    publish_result(server, ...)
  end)
  if fault then
    if not content.silent and content.stop_on_error ~= false then
      drop_waiting(server)
    end
    publish(server, "error", fault)
    return tree.merge(fault, { status = "error", execution_count = server.count })
  end
  local results = user_expressions(server, content.user_expressions or {})
  return { execution_count = server.count, payload = json.list {}, user_expressions = results }
end

---@param server neap.Kernel
function ANSWERS.complete(server, content)
  local before = before_cursor(content)
  local words, prefix = complete.words(server.session, before)
  local last = characters_in(before)
  return { matches = json.list(words), cursor_start = last - characters_in(prefix), cursor_end = last, metadata = {} }
end

---@param server neap.Kernel
function ANSWERS.inspect(server, content)
  local value = complete.subject(server.session, content.code, #before_cursor(content))
  local help = type(value) ~= "string" and value ~= nil and require("neap.reference.help").text(value)
  local is_described = help and (type(value) == "function" or not require("neap.reference").class_of(value))
  local words = is_described and help or value ~= nil and display.values(value) .. (help and "\n\n" .. help or "")
  return { found = value ~= nil, data = { ["text/plain"] = words or nil }, metadata = {} }
end

---@param server neap.Kernel
function ANSWERS.is_complete(server, content)
  local chunk, _, is_unfinished = server.session:compile(content.code, "cell")
  return {
    status = chunk and "complete" or is_unfinished and "incomplete" or "invalid",
    indent = is_unfinished and "  " or nil,
  }
end

---@param server neap.Kernel
function ANSWERS.history(server, content)
  local entries, seen, kind = {}, {}, content.hist_access_type
  local pattern = "^" .. (content.pattern or "*"):gsub("%p", "%%%0"):gsub("%%%*", ".*"):gsub("%%%?", ".") .. "$"
  for line = #server.history, 1, -1 do
    local code = server.history[line]
    local is_in_range = (content.session or 0) >= 0
      and line >= (content.start or 1)
      and line < (content.stop or math.huge)
    local is_wanted = kind == "range" and is_in_range or kind ~= "range" and #entries < (content.n or math.huge)
    if is_wanted and code:find(pattern) and not (content.unique and seen[code]) then
      table.insert(entries, 1, { 1, line, content.output and { code, json.null } or code })
      seen[code] = true
    end
  end
  return { history = json.list(entries) }
end

function ANSWERS.kernel_info()
  local language = { name = "lua", version = "5.1", mimetype = "text/x-lua", file_extension = ".lua" }
  return {
    protocol_version = "5.3",
    implementation = "neap",
    implementation_version = host.version,
    language_info = tree.merge(language, { pygments_lexer = "lua", codemirror_mode = "lua" }),
    banner = ("Neap %s. help() says more."):format(host.version),
    help_links = json.list {},
  }
end

function ANSWERS.comm_info()
  return { comms = {} }
end

-- Nothing is running if this is read. A cell is stopped by a signal.
function ANSWERS.interrupt()
  return {}
end

---@param server neap.Kernel
function ANSWERS.shutdown(server, content)
  server.is_done = true
  return { restart = content.restart == true }
end

---@param self neap.Kernel
---@param request neap.Request
local function answer(self, request)
  local name = request.type:match "^(.*)_request$"
  self.request = request
  publish(self, "status", { execution_state = "busy" }, request.header)
  if ANSWERS[name] then
    local ok, reply = pcall(ANSWERS[name], self, request.content)
    local fault = not ok and ("%s is malformed: %s"):format(request.type, tostring(reply))
    reply = fault and { status = "error", ename = "Error", evalue = fault, traceback = { fault } } or reply
    local content = json.encode(tree.merge({ status = "ok" }, reply))
    self.wire.send(request.channel, request.identities, name .. "_reply", request.header, content)
  elseif request.type == "comm_open" then
    -- The kernel has no targets, and the protocol asks that a comm to an unknown one is closed at once.
    publish(self, "comm_close", { comm_id = tostring(request.content.comm_id), data = {} })
  end
  publish(self, "status", { execution_state = "idle" })
end

local function addresses_of(connection, path)
  local addresses, ip, transport = {}, connection.ip, connection.transport or "tcp"
  errors.check(type(ip) == "string", "%s: has no 'ip'; it is no connection file of Jupyter's", path)
  errors.check(transport == "tcp" or transport == "ipc", "%s: the transport must be tcp or ipc", path)
  for _, name in ipairs(CHANNELS) do
    local port = errors.check(tonumber(connection[name .. "_port"]), "%s: has no '%s_port'", path, name)
    addresses[name] = (transport == "tcp" and "tcp://%s:%d" or "ipc://%s-%d"):format(ip, port)
  end
  return addresses
end

---Serves until it is asked to shut down.
---@param path string the connection file that Jupyter wrote
function kernel.serve(path)
  local connection = errors.check(require("neap.run.folder").read_json(path), "%s: no such file", path)
  local addresses, key, scheme = addresses_of(connection, path), connection.key, connection.signature_scheme
  errors.check(type(key) == "string", "%s: has no 'key'", path)
  errors.check(key == "" or (scheme or "hmac-sha256") == "hmac-sha256", "%s: only hmac-sha256 signs here", path)
  host.defer_interrupts(true)
  host.insist_on_interrupts(true)
  local wire = host.extension "jupyter"
  local self = { wire = wire, session = sessions.new(), count = 0, history = {}, seen = {}, waiting = {} }
  local problem = self.wire.open(addresses, key, tonumber(os.getenv "JPY_PARENT_PID" or ""))
  errors.check(not problem, "%s: %s", path, problem)
  console.notebook = notebook_of(self)
  publish(self, "status", { execution_state = "starting" })
  while not self.is_done do
    host.clear_interrupt()
    local request = table.remove(self.waiting, 1) or receive(self, "shell", POLL_SECONDS)
    if request then
      answer(self, request)
    end
  end
  self.wire.close()
end

return kernel
