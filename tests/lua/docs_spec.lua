-- Runs the examples in the README and the docs. A page's blocks share a folder, and run in order.
local Workspace = require "workspace"
local support = require "support"

-- These are what runs the tests, or else tests/outside runs them.
local function is_project_command(line)
  return line:find "^scripts/" or line:find "^%.ci/"
end

local function run_block(workspace, language, text, number)
  if language == "lua" then
    -- A block whose first line is a comment with a file's name is saved under it, for later commands to use.
    local name = text:match "^%-%- ([%w_]+%.lua)\n"
    workspace:write(name or ("example_%d.lua"):format(number), text)
    return name or workspace:run(("neap example_%d.lua"):format(number))
  end
  local lines = { "set -e" }
  for line in text:gmatch "[^\n]+" do
    lines[#lines + 1] = not is_project_command(line) and line:gsub("^build/neap ", "neap ") or nil
  end
  workspace:write("example.sh", table.concat(lines, "\n"))
  return workspace:run "bash example.sh"
end

local function has_heading(text, anchor)
  for heading in text:gmatch "\n#+ ([^\n]*)" do
    if heading:lower():gsub("[^%w_ -]", ""):gsub(" ", "-") == anchor then
      return true
    end
  end
end

describe("the docs", function()
  it("show each of their pictures, which scripts/pictures draws, in under 10 MB", function()
    local script, bytes = support.read "scripts/pictures", 0
    local _, pages = support.shell "cat README.md docs/*.md"
    for path in select(2, support.shell "find docs -type f ! -name '*.md'"):gmatch "[^\n]+" do
      local name = assert(path:match "^docs/images/([%w_]+)", path .. " is outside docs/images")
      assert(script:find("\ndraw_" .. name .. "() {", 1, true), "scripts/pictures does not draw " .. path)
      assert(pages:find(path:sub(#"docs/" + 1) .. ")", 1, true), "no page shows " .. path)
      bytes = bytes + #support.read(path)
    end
    assert.is_true(bytes > 0 and bytes < 10e6)
  end)

  for page in select(2, support.shell "ls README.md docs/*.md"):gmatch "[^\n]+" do
    local text = support.read(page)

    it("run as written in " .. page, function()
      local workspace, number = Workspace.new(), 0
      for language, block in text:gmatch "\n```(%w*)\n(.-\n)```" do
        number = number + 1
        assert(language ~= "", ("block %d names no language"):format(number))
        if language == "lua" or language == "sh" then
          run_block(workspace, language, block, number)
        end
      end
      for target, anchor in text:gmatch "%]%(([^):#]*)#?([^):]*)%)" do
        local linked = target == "" and text or support.read((page:match "(.*/)" or "") .. target)
        assert(anchor == "" or has_heading(linked, anchor), ("there is no %s#%s"):format(target, anchor))
      end
    end)
  end
end)
