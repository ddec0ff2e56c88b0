-- Gradients of long rollouts in little memory.
--
-- Once the steps inside a gradient have used `checkpoints.budget` bytes, the tape forgets each further one. They are
-- kept as segments: a state, and the actions that followed it. The backward pass runs each segment once more as it
-- gets there. Segment k has about k/4 steps, so n steps hold √(8n) states and the record of √(n/2) steps.

local errors = require "neap.errors"
local random = require "neap.native.random"
local states = require "neap.state"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local checkpoints = { budget = 2 ^ 27 }

local GROWTH = 1 / 4
local WEAK = { __mode = "k" }

---@class neap.Segment: { [integer]: { ticket: integer, action: any, position: string } }
---@field step function
---@field owner any
---@field number integer in its rollout
---@field first any the state before it
---@field last any and after it

---@param root any
---@return neap.Tensor[]
local function tensors_of(root)
  return (select(2, tree.flatten(root)))
end

---@param first neap.Tensor[]
---@param again neap.Tensor[]
local function check_repeated(first, again)
  for i, was in ipairs(first) do
    local is_same = was:equals(again[i])
    if not is_same and was:type() == "float32" and was:same_shape(again[i]) then
      local differs = tensor.sum_of_squares(was:detach() - again[i]:detach()) > 1e-6 * tensor.sum_of_squares(was)
      is_same = not differs
    end
    errors.check(
      is_same,
      "a long gradient recomputes its steps, and they came out differently: a step may use neap.rand and neap.randn, "
        .. "but not math.random, nor anything that changes during the rollout"
    )
  end
end

---@param notes table
---@param ticket integer
local function replay(notes, ticket)
  local segment, position = notes.segments[ticket], random.position()
  local state, last = segment.first, segment.last
  segment.first, segment.last, notes.is_inside = nil, nil, true
  for i, step in ipairs(segment) do
    if step.ticket > ticket then
      break
    end
    random.position(step.position)
    tape.mark()
    state = segment.step(segment.owner, state, step.action)
    tape.restore(tensors_of(state), step.ticket)
    if i == #segment then
      check_repeated(tensors_of(last), tensors_of(state))
    end
  end
  random.position(position)
end

---A copy that the caller cannot change.
---@param action any
---@return any
local function frozen(action)
  if type(action) == "table" and not getmetatable(action) then
    local copy = {}
    for key, entry in pairs(action) do
      copy[key] = frozen(entry)
    end
    return copy
  end
  return tensor.is_tensor(action) and action:clone() or action
end

---@param notes table
---@param step function
---@param owner any
---@param state any
---@param action any
---@return any
local function forgotten_step(notes, step, owner, state, action)
  local segment, entry = notes.ends[state], { action = frozen(action), position = random.position() }
  tape.mark()
  local after = step(owner, state, action)
  entry.ticket = tape.forget(tensors_of(after))
  -- What the step derived from its state is forgotten too.
  if states.is_state(state) then
    states.forget_derived(state)
  end
  if not (segment and segment.step == step and segment.owner == owner and #segment < GROWTH * segment.number) then
    segment = { step = step, owner = owner, number = segment and segment.number + 1 or 1, first = state }
  end
  segment[#segment + 1], segment.last = entry, after
  notes.segments[entry.ticket], notes.ends[state], notes.ends[after] = segment, nil, segment
  return after
end

---A step that the tape may forget. It must give the same state whenever it is given the same arguments, and whatever
---it computes must leave it in that state. An owner's first step in a gradient is kept, and may fill its caches.
---@generic F: function
---@param step F takes its owner, a state and an action
---@return F
function checkpoints.wrap(step)
  return function(owner, state, action)
    local notes, handed = tape.notes()
    if not notes or notes.is_inside or type(state) ~= "table" then
      return step(owner, state, action)
    elseif not notes.replay then
      notes.replay, notes.used, notes.segments = replay, 0, {}
      notes.ends, notes.owners = setmetatable({}, WEAK), setmetatable({}, WEAK)
    end
    notes.is_inside = true
    local after
    if notes.used >= checkpoints.budget and notes.owners[owner] then
      after = forgotten_step(notes, step, owner, state, action)
    else
      after = step(owner, state, action)
      notes.used, notes.owners[owner] = notes.used + select(2, tape.notes()) - handed, true
    end
    notes.is_inside = false
    return after
  end
end

return checkpoints
