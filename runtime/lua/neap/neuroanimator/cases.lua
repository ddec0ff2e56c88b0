-- The paper's models, and what a controller is to make each do.

local dynamics = require "neap.dynamics"
local range = require("neap.tree").range

---@class neap.Case
---@field world fun(given: table): neap.System
---@field paper number? its speed-up there
---@field story string
---@field steps integer super-steps
---@field rows integer? of a sequence of actions, each held for an equal time
---@field initial table?
---@field goal table the entries of the state that it should end in
---@field scales table<string, number> the miss of each entry that costs 1
---@field effort number μu
---@field limits neap.ActionLimits? that keep it to the actions met in practice, if the model's own do not
---@field is_point boolean? whether only the mean of its positions counts
---@field guess (fun(row: integer, action: integer): number)? the first sequence; the middle of the limits, if absent
---@field parts { sees: integer[]?, actions: integer[] }[]? what each part's network sees of the miss, and gives

local LIMBS = { { sees = range(1, 9, range(26, 34)), actions = range(1, 6) } }
for first = 10, 22, 4 do
  LIMBS[#LIMBS + 1] =
    { sees = range(first, first + 3, range(first + 25, first + 28)), actions = range(first - 3, first) }
end

local cases = { NAMES = { "pendulum", "active_pendulum", "truck", "lander", "dolphin", "human" } }

---@type table<string, neap.Case>
cases.named = {
  pendulum = {
    world = dynamics.pendulum,
    paper = 94,
    story = "It has no motors, so it is thrown: its first rates are chosen to reach a pose.",
    steps = 10,
    goal = { angles = { 0.2, 0.5, 0.6 } },
    scales = { angles = 1 },
    effort = 0,
  },
  active_pendulum = {
    world = function(given)
      given.active = true
      return dynamics.pendulum(given)
    end,
    paper = 75.3,
    story = "It comes to rest in a pose.",
    steps = 40,
    rows = 20,
    goal = { angles = { 0.7, 0.1, -0.8 } },
    scales = { angles = 1, rates = 3 },
    effort = 0.01,
    parts = {
      { sees = { 1, 4 }, actions = { 1 } },
      { sees = { 2, 5 }, actions = { 2 } },
      { sees = { 3, 6 }, actions = { 3 } },
    },
  },
  truck = {
    world = dynamics.truck,
    paper = 69.7,
    story = "It backs into a bay.",
    steps = 80,
    rows = 20,
    initial = { position = { 21, 5 }, heading = 0.2 },
    goal = { position = { 0, 0 } },
    scales = { position = 8, heading = 1, hitch = 1, speed = 3, steering = 10 },
    effort = 0.003,
    parts = { { sees = { 1, 5 }, actions = { 1 } }, { actions = { 2 } } },
  },
  lander = {
    world = dynamics.lander,
    paper = 53.7,
    story = "It lands softly on a pad.",
    steps = 100,
    rows = 20,
    initial = { position = { -10, 20, 4 }, velocity = { 1, -2, 0 } },
    goal = { position = { 0, 1, 0 } },
    scales = { position = 10, orientation = 0.5, velocity = 4, angular_velocity = 1 },
    effort = 0.003,
    parts = { { actions = { 1, 3 } }, { actions = { 2, 4 } } },
  },
  dolphin = {
    world = dynamics.dolphin,
    paper = 66.3,
    story = "It swims to a point.",
    steps = 60,
    rows = 60,
    goal = { position = { 4.5, 0, 0.5 } },
    scales = { position = 2 },
    effort = 0.01,
    is_point = true,
    limits = { { -1, -0.2, -1, -0.2, -1, -0.2 }, { 1, 0.2, 1, 0.2, 1, 0.2 } },
    -- A body at rest has no gradient, since thrust goes as the square of a stroke.
    guess = function(row, action)
      return action % 2 * 0.6 * math.sin(0.9 * row - 0.6 * action)
    end,
    parts = { { actions = { 1, 2 } }, { actions = { 3, 4 } }, { actions = { 5, 6 } } },
  },
  human = {
    world = dynamics.human,
    story = "It comes to rest in a runner's pose.",
    steps = 12,
    rows = 12,
    goal = {
      angles = {
        0,
        0,
        0,
        0,
        0.1,
        -0.1,
        0,
        0,
        0.1,
        0,
        0,
        0.5,
        -0.7,
        0,
        0,
        -0.2,
        -0.6,
        0.1,
        0,
        -0.4,
        0.8,
        -0.1,
        0,
        0.5,
        1,
      },
    },
    scales = { angles = 1, rates = 5 },
    effort = 0.003,
    parts = LIMBS,
  },
}

return cases
