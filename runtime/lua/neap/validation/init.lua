-- Flows with known answers, which `neap validate` runs.

local tree = require "neap.tree"

local validation = {}

---A name, our figure, and what it must be: within `share` of a reference, at `least` a value, or at `most` one.
---@class neap.ValidationRow
---@field [1] string
---@field [2] number
---@field [3] number?
---@field share number?
---@field least number?
---@field most number?

---@class neap.ValidationCase
---@field title string
---@field long boolean? whether it takes minutes, and runs only when asked for
---@field run fun(coarse: boolean): neap.ValidationRow[] a coarse run takes about a second

---@type table<string, neap.ValidationCase>
validation.cases = tree.merge(
  require "neap.validation.cavity",
  require "neap.validation.clouds",
  require "neap.validation.cylinder",
  require "neap.validation.liquids",
  require "neap.validation.rings",
  require "neap.validation.settling",
  require "neap.validation.snow",
  require("neap.validation.sph").cases "cpu",
  require "neap.validation.taylor_green",
  require "neap.validation.vortices"
)

---@param row neap.ValidationRow
---@return boolean passed
---@return string wanted
function validation.judge(row)
  local ours, reference = row[2], row[3]
  if reference then
    local off = ours / reference - 1
    return math.abs(off) <= row.share, ("%.5g ± %g%% (%+.2f%%)"):format(reference, 100 * row.share, 100 * off)
  elseif row.least then
    return ours >= row.least, ("at least %g"):format(row.least)
  end
  return ours <= row.most, ("at most %g"):format(row.most)
end

return validation
