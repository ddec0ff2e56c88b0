-- A paddle drives waves up a beach, where they break around a post.
local neap = require "neap"

return neap.scene {
  params = {
    resolution = neap.param { 120, type = "integer", min = 24, help = "cells along the tank" },
    stroke = neap.param { 0.03, min = 0, max = 0.04, help = "of the paddle, in metres" },
    period = neap.param { 0.35, min = 0.05, help = "in seconds" },
    frames = 120,
    splash = true,
    secondary = true,
  },
  render = { azimuth = 20, elevation = 22 },
  world = function(p)
    local n = 12 * math.floor(p.resolution / 12)
    local paddle = neap.shape.box { min = { -1, -1, -1 }, max = { 0.006, 0.06, 1 } }:translate(function(t)
      return { p.stroke / 2 * (1 - math.cos(2 * math.pi * t / p.period)), 0, 0 }
    end)
    return neap.liquid {
      size = { 0.24, 0.08, 0.06 },
      cells = { n, n / 3, n / 4 },
      dt = 1 / 120,
      fill = { neap.shape.box { min = { 0, 0, 0 }, max = { 0.24, 0.024, 0.06 } } },
      splash = p.splash,
      secondary = p.secondary,
      solids = {
        paddle = { shape = paddle },
        beach = { shape = neap.shape.half_space { point = { 0.12, 0, 0 }, normal = { -0.22, 1, 0 } } },
        post = { shape = neap.shape.cylinder { from = { 0.18, 0, 0.03 }, to = { 0.18, 0.055, 0.03 }, radius = 0.008 } },
      },
    }
  end,
  measure = function(state)
    return { volume = state.volume }
  end,
}
