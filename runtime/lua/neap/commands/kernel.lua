-- `neap kernel install`, and the kernel itself, which Jupyter starts.

local disk = require "neap.disk"
local errors = require "neap.errors"
local failure = require "neap.failure"
local json = require "neap.json"
local system = require "neap.native.system"

---Where Jupyter looks for this user's kernels.
local function data_folder()
  local function setting(name)
    return os.getenv(name) ~= "" and os.getenv(name) or nil
  end
  local shared = setting "XDG_DATA_HOME" or setting "HOME" and setting "HOME" .. "/.local/share"
  return setting "JUPYTER_DATA_DIR"
    or shared and shared .. "/jupyter"
    or failure.refuse "HOME is not set; give --prefix"
end

local function install(prefix)
  local folder = (prefix and prefix .. "/share/jupyter" or data_folder()) .. "/kernels/neap"
  local argv = { system.real_path "/proc/self/exe", "kernel", "serve", "{connection_file}" }
  system.make_folder(folder)
  disk.write(
    folder .. "/kernel.json",
    json.pretty { argv = argv, display_name = "Neap", language = "lua", interrupt_mode = "signal" }
  )
  print(folder .. "/kernel.json")
end

local function main(call)
  local action, file = unpack(call.operands)
  if action == "install" and not file then
    install(call.flags.prefix)
  elseif action == "serve" and file then
    require("neap.kernel").serve(file)
  elseif action == "install" or action == "serve" then
    failure.refuse "the usage is `neap kernel install`, or for Jupyter `neap kernel serve CONNECTION_FILE`"
  else
    failure.refuse("a kernel cannot '%s' %s", action, errors.suggestion(action, { "install", "serve" }))
  end
end

---@type neap.Command
return {
  usage = "neap kernel install [--prefix DIR]",
  summary = "registers this program with Jupyter, as the kernel `neap`",
  operands = { "install", "CONNECTION_FILE" },
  least = 1,
  flags = { { "--prefix", value = "DIR", help = "register it in this Python environment, and not for the user" } },
  main = main,
}
