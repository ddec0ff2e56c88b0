-- What has been released stays: the public names, and the files that earlier versions wrote.
local Workspace = require "workspace"
local disk = require "neap.disk"
local fixtures = require "fixtures"
local json = require "neap.json"
local names = require "names"
local support = require "support"
local tree = require "neap.tree"

local function lacking(wanted, found)
  local missing = {}
  for _, name in ipairs(tree.keys(wanted)) do
    missing[#missing + 1] = not found[name] and name or nil
  end
  return table.concat(missing, "\n")
end

describe("the public names", function()
  it("are all still there", function()
    assert.equal("", lacking(names.listed(), names.present()))
  end)

  it("are all listed", function()
    local new = lacking(names.present(), names.listed())
    if new ~= "" then
      pending(("scripts/release adds the new ones, such as %s"):format(new:match "[^\n]*"))
    end
  end)
end)

describe("the stored file", function()
  local space = Workspace.new()
  local expected = json.decode(disk.read "tests/fixtures/expected.json")
  support.shell("cp -r tests/fixtures/files/. " .. support.quote(space.folder))

  it("of each kind is read by some test", function()
    assert.same(tree.keys(fixtures.KINDS), space:list ".")
  end)

  for _, name in ipairs(tree.keys(fixtures.KINDS)) do
    it(name .. " opens whole, with its values", function()
      local found = fixtures.digest(name, space:path(name))
      assert.is_not_nil(next(expected[name]))
      for key, value in pairs(expected[name]) do
        assert(found[key], ("%s has lost '%s'"):format(name, key))
        assert.equal(value.shape, found[key].shape, key)
        assert.near(value.sum, found[key].sum, 1e-4 * value.size + 1e-6, key)
      end
    end)
  end
end)
