-- Advects a mottled ball of 3 million voxels through a swirl that moves them by up to 3 voxels.

local host = require "neap.native.host"
local neap = require "neap"

local RADIUS, SIDE = 90, 200

local function write_input(path)
  local line = {}
  for i = 1, SIDE do
    line[i] = i - SIDE / 2
  end
  local axis = neap.tensor(line)
  local x, y, z = axis:reshape { 1, 1, SIDE }, axis:reshape { 1, SIDE, 1 }, axis:reshape { SIDE, 1, 1 }
  local room = 1 - (x ^ 2 + y ^ 2 + z ^ 2) / RADIUS ^ 2
  local density = room:relu() * (2 + (x / 3):sin() * (y / 4):sin() * (z / 5):sin())
  local near = ((room + 0.2):relu() * 1e9):minimum(1)
  local velocity = neap.stack({ near * (y / 17):sin(), near * (z / 19):cos(), near * (x / 23):sin() }, 4) * 1.7
  neap.vdb.write(path, {
    { name = "density", volume = neap.volume(density) },
    { name = "velocity", volume = neap.volume(velocity) },
  })
end

local function compare(path, peer_path, peer_seconds)
  local grids, best, moved = neap.vdb.read(path), math.huge, nil
  for _ = 1, 5 do
    local start = host.clock()
    moved = grids.density.volume:advect(grids.velocity.volume, 1)
    best = math.min(best, host.clock() - start)
  end
  local peer = neap.vdb.read(peer_path).density.volume
  local difference = moved:resample(peer):add(peer, -1):summary()
  local millions, format = grids.density.voxels / 1e6, "%-8s %7.1f ms   %5.1f million voxels a second"
  print(format:format("OpenVDB", 1e3 * peer_seconds, millions / peer_seconds))
  print(format:format("Neap", 1e3 * best, millions / best) .. ("   %.1fx as fast"):format(peer_seconds / best))
  print(
    ("%.2f million voxels; at OpenVDB's voxels the results differ by at most %.1e"):format(
      millions,
      math.max(difference.greatest, -difference.least)
    )
  )
end

if arg[2] then
  compare(arg[1], arg[2], tonumber(arg[3]))
else
  write_input(arg[1])
end
