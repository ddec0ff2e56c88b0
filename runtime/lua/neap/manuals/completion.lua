-- Completion for Bash. Its words are written out, so pressing Tab runs neither Neap nor anyone's script.

local commands = require "neap.commands"
local script = require "neap.script"
local text = require "neap.text"
local tree = require "neap.tree"

local TEMPLATE = [=[
# Completion for neap, made by `neap help --completion`.

# Sets $words to those that may follow a command, a bundled script, or a flag or `key=` of one.
_neap_words() {
  case $1 in
@CASES@
  *) words= ;;
  esac
}

_neap() {
  local line=${COMP_LINE:0:COMP_POINT} typed words all word
  typed=${line##*[[:space:]]}
  read -ra all <<<"${line%"$typed"}"
  local first=${all[1]-} last=${all[${#all[@]} - 1]} subject=${all[1]-}
  _neap_words "takes $first"
  [[ $words != script ]] || subject=${all[2]-}
  if [[ -z $first ]]; then
    _neap_words neap
  elif [[ $typed == *=* ]]; then
    _neap_words "$subject ${typed%%=*}="
    typed=${typed#*=}
  elif _neap_words "valued $first" && [[ " $words " == *" $last "* ]]; then
    words=
  elif [[ $typed == -* ]]; then
    _neap_words "flags $first"
    [[ -n $words ]] || _neap_words "flags SCRIPT"
  elif [[ -z $subject ]]; then
    _neap_words scripts
  else
    _neap_words "$subject"
  fi
  COMPREPLY=()
  read -ra all <<<"$words"
  for word in "${all[@]}"; do
    [[ $word != "$typed"* ]] || COMPREPLY+=("$word")
  done
  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
  # Where a script is due, it may be a file too.
  if [[ -z $subject && $typed != -* && ${#COMPREPLY[@]} -gt 0 ]]; then
    while IFS= read -r word; do
      [[ $word != *.lua ]] || COMPREPLY+=("$word")
    done < <(compgen -f -- "$typed")
  fi
  return 0
}

complete -o default -F _neap neap]=]

local function add_flags(cases, name, command)
  local flags, valued = { "--help" }, {}
  for _, flag in ipairs(command.flags) do
    flags[#flags + 1], valued[#valued + 1] = flag[1], flag.value and flag[1]
  end
  cases["flags " .. name], cases["valued " .. name] = flags, valued
end

local function add_command(cases, name, command)
  add_flags(cases, name, command)
  local operand = command.operands[1] or ""
  cases["takes " .. name] = command.settings and operand ~= "" and { "script" } or nil
  -- An operand in lower case stands for itself.
  cases[name] = operand:find "^%l" and { (operand:gsub("|", " ")) } or nil
end

local function add_script(cases, name, definition)
  cases[name] = {}
  for i, key in ipairs(tree.keys(definition.params)) do
    local param = definition.params[key]
    cases[name][i] = key .. "="
    cases[("%s %s="):format(name, key)] = param.type == "boolean" and { "true", "false" } or param:choice_words()
  end
  cases["valued " .. name] = cases["valued SCRIPT"]
end

---@return string
return function()
  local sources, lines = script.bundled(), {}
  local cases = { scripts = tree.keys(sources), neap = { "--help", "--version", unpack(tree.keys(sources)) } }
  add_flags(cases, "SCRIPT", require "neap.commands.run")
  for _, name in ipairs(tree.keys(commands.MODULES)) do
    add_command(cases, name, require(commands.MODULES[name]))
    table.insert(cases.neap, name)
  end
  for name, source in pairs(sources) do
    add_script(cases, name, script.evaluate(source))
  end
  for _, key in ipairs(tree.keys(cases)) do
    local words = table.concat(cases[key], " ")
    lines[#lines + 1] = words ~= "" and ("  %s) words=%s ;;"):format(text.shell_word(key), text.shell_word(words))
      or nil
  end
  return (TEMPLATE:gsub("@(CASES)@", { CASES = table.concat(lines, "\n") }))
end
