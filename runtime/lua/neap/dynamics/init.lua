-- neap.dynamics: small mechanical models, as worlds. Units are SI, and y is up.

local native = require "neap.dynamics.native"
local options = require "neap.options"
local tree = require "neap.tree"

local dynamics = { new = require("neap.dynamics.derivative").new, human = require("neap.dynamics.human").new }

-- Of the pendulum's joints when they have motors, in N m s.
local MOTOR_DAMPING = 1

---@class neap.PendulumOptions: neap.ModelOptions
---@field lengths neap.Vector? of the three rods
---@field masses neap.Vector?
---@field torques neap.Vector? the most that each motor gives
---@field gravity (number|neap.Tensor)?
---@field damping (number|neap.Tensor)? of each joint, in N m s; 0 if absent, or 1 with motors

---Three rods that hang from a pivot. It is passive and undamped unless `active` gives each joint a motor.
---@param given neap.PendulumOptions?
---@return neap.System
function dynamics.pendulum(given)
  given = options.expect("neap.dynamics.pendulum", "the options", given or {}, "table")
  local defaults = { active = false, damping = given.active and MOTOR_DAMPING or 0 }
  return native.new(require "neap.dynamics.pendulum", tree.merge(defaults, given))
end

---@class neap.TruckOptions: neap.ModelOptions
---@field wheelbase (number|neap.Tensor)?
---@field trailer (number|neap.Tensor)? from the hitch to its axle
---@field mass (number|neap.Tensor)?
---@field engine (number|neap.Tensor)? the force at full throttle
---@field resistance (number|neap.Tensor)? in N s/m
---@field lock (number|neap.Tensor)? the tangent of the front wheels' largest angle
---@field lag (number|neap.Tensor)? seconds that they take to follow the wheel

---A truck with a trailer, seen from above. Its controls are the throttle and the wheel, from -1 to 1.
---@param given neap.TruckOptions?
---@return neap.System
function dynamics.truck(given)
  return native.new(require "neap.dynamics.truck", given)
end

---@class neap.LanderOptions: neap.ModelOptions
---@field mass (number|neap.Tensor)?
---@field inertia neap.Vector? about its own axes
---@field thrust (number|neap.Tensor)? of one thruster
---@field arm (number|neap.Tensor)? from the centre to each
---@field cant (number|neap.Tensor)? radians that they lean, which lets it yaw
---@field gravity (number|neap.Tensor)?

---A lunar lander. Its controls are four thrusters, from 0 to 1.
---@param given neap.LanderOptions?
---@return neap.System
function dynamics.lander(given)
  return native.new(require "neap.dynamics.lander", given)
end

---@class neap.DolphinOptions: neap.ModelOptions
---@field rings neap.Vector? the x of five rings of masses, from the snout
---@field heights neap.Vector? their half-heights
---@field widths neap.Vector? and half-widths
---@field mass (number|neap.Tensor)? in all
---@field stiffness (number|neap.Tensor)? of a spring
---@field damping (number|neap.Tensor)?
---@field contraction (number|neap.Tensor)? of a muscle at full effort, as a fraction of its length
---@field drag (number|neap.Tensor)? on its skin, in kg/m³
---@field friction (number|neap.Tensor)? the rate at which any motion decays
---@field righting (number|neap.Tensor)? the acceleration of its back upwards, and of its belly downwards

---A dolphin of 20 masses and 78 springs. Its controls bend three segments up and sideways, from -1 to 1.
---@param given neap.DolphinOptions?
---@return neap.System
function dynamics.dolphin(given)
  return native.new(require "neap.dynamics.dolphin", given)
end

return dynamics
