-- Gradient noise in one dimension (Perlin 2002): lines of random slope through zero at the points of a lattice, blended
-- by 6u⁵ - 15u⁴ + 10u³.

local options = require "neap.options"
local random = require "neap.native.random"

local noise = {}

---Uniform in [0, 1).
---@param seed integer
---@param key integer|string
---@return number
local function uniform(seed, key)
  return random.hash(seed, "noise", key) / 2 ^ 53
end

---A smooth function of x, from -1 to 1, that turns about once per unit. Each seed gives another, with its own lattice.
---@param x number
---@param seed integer? 0, if absent
---@return number
function noise.noise(x, seed)
  seed = options.expect("neap.noise", "the seed", seed or 0, "integer") --[[@as integer]]
  x = options.expect("neap.noise", "x", x, "number") + uniform(seed, "shift")
  local cell, u = math.floor(x) % 2 ^ 32, x % 1
  local left, right = 2 * uniform(seed, cell) - 1, 2 * uniform(seed, (cell + 1) % 2 ^ 32) - 1
  local blend = u ^ 3 * (u * (6 * u - 15) + 10)
  return 2 * ((1 - blend) * left * u + blend * right * (u - 1))
end

return noise
