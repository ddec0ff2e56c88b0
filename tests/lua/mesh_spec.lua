local ffi = require "ffi"
local neap = require "neap"
local support = require "support"

-- An L, 2 wide, 3 high and 1 deep. Its ends are concave polygons, whose fans fold over.
local OUTLINE = { { 2, 0 }, { 2, 1 }, { 1, 1 }, { 1, 3 }, { 0, 3 }, { 0, 0 } }
local FACES = { { 7, 8, 9, 10, 11, 12 }, { 1, 6, 5, 4, 3, 2 } }
for i = 1, 6 do
  FACES[#FACES + 1] = { i, i % 6 + 1, i % 6 + 7, i + 6 }
end

local function corner(i)
  local at = OUTLINE[(i - 1) % 6 + 1]
  return at[1], at[2], i > 6 and 1 or 0
end

local function obj()
  local lines = { "# an L", "mtllib none.mtl", "o L" }
  for i = 1, 12 do
    lines[#lines + 1] = ("v %.1f %.1f %.1f"):format(corner(i))
  end
  for _, face in ipairs(FACES) do
    lines[#lines + 1] = "f " .. table.concat(face, " ")
  end
  return table.concat(lines, "\n") .. "\n"
end

-- The same as text, and as binary under a header that starts like text.
local function stl()
  local text, binary = { "solid vertex" }, {}
  for _, face in ipairs(FACES) do
    for i = 2, #face - 1 do
      local numbers = ffi.new "float[13]"
      text[#text + 1] = "facet normal 0 0 0\nouter loop"
      for j, vertex in ipairs { face[1], face[i], face[i + 1] } do
        numbers[3 * j], numbers[3 * j + 1], numbers[3 * j + 2] = corner(vertex)
        text[#text + 1] = ("vertex %e %e %e"):format(corner(vertex))
      end
      text[#text + 1], binary[#binary + 1] = "endloop\nendfacet", ffi.string(numbers, 50)
    end
  end
  local header = "solid" .. (" "):rep(75) .. string.char(#binary, 0, 0, 0)
  return table.concat(text, "\n") .. "\nendsolid\n", header .. table.concat(binary)
end

local folder, count = support.folder(), 0

local function load(extension, contents, options)
  count = count + 1
  return neap.shape.mesh(support.write(("%s/%d.%s"):format(folder, count, extension), contents), options)
end

local POINTS = { { 0.5, 2, 0.25 }, { 1.4, 1.3, 1 }, { 1.5, 0.5, 0.9 }, { 5, -4, 0.5 }, { 0.8, 0.8, 0.5 } }
local DISTANCES = { -0.25, 0.3, -0.1, 5, -0.2 * math.sqrt(2) }

describe("neap.shape.mesh", function()
  it("reads OBJ and both kinds of STL, however they were saved", function()
    local text, binary = stl()
    local function relative(line)
      return (line:gsub("%d+", function(i)
        return i - 13 .. "/1/1"
      end))
    end
    for _, file in ipairs {
      { "obj", obj() },
      { "OBJ", "\239\187\191" .. obj():gsub("\n", " \r\n") },
      { "obj", (obj():gsub("\n", "\r"):gsub(" ", "\t")) },
      { "obj", "\255\254" .. obj():gsub(".", "%0\0") },
      { "obj", (obj():gsub("%.0", ",0")) },
      { "obj", (obj():gsub("\nf[^\n]*", relative):gsub("\nf ", " # face\nf \\\n")) },
      { "stl", text },
      { "stl", (text:upper():gsub("\n", "\r\n")) },
      { "stl", "\254\255" .. text:gsub(".", "\0%0") },
      { "stl", binary },
      { "stl", binary .. "padding" },
    } do
      local solid = load(file[1], file[2])
      support.close(solid:distance(POINTS), DISTANCES, 2e-3)
      support.close(neap.stack { solid:bounds() }, { { 0, 0, 0 }, { 2, 3, 1 } })
    end
  end)

  it("scales, and stands a file with z up on y", function()
    local solid = load("obj", obj(), { scale = 0.001, up = "z" })
    support.close(neap.stack { solid:bounds() } * 1000, { { 0, 0, -3 }, { 2, 1, 0 } })
  end)

  it("is its section in 2D, also by the plane that it stands on", function()
    for _, z in ipairs { 0, 0.3, 1 } do
      local solid = load("obj", obj(), { section = z }):translate { 1, 0 }
      support.close(solid:distance { { 1.5, 2 }, { 2.4, 1.3 } }, { -0.5, 0.3 }, 1e-5)
      local world = neap.fluid { size = { 4, 4 }, cells = { 8, 8 }, dt = 1, sources = { { shape = solid } } }
      assert.near(4 / 16, world:step(world:initial()).density:tensor():mean():item(), 1e-5)
    end
    local missed = load("obj", obj(), { section = 2 })
    support.raises("it spans z from 0 to 1", missed.distance, missed, { 0, 0 })
  end)

  it("is looked for beside the script first", function()
    local place = support.folder()
    support.shell(("mkdir %s/scene"):format(place))
    support.write(place .. "/scene/part.obj", obj())
    support.write(place .. "/part.obj", "not this one")
    support.write(place .. "/scene/a.lua", 'print(select(2, require("neap").shape.mesh("part.obj"):bounds())[2])')
    assert.same({ 0, "3\n", "" }, { support.neap(place, { "scene/a.lua" }) })
  end)

  it("names what is wrong with a file", function()
    local text, binary = stl()
    for message, file in pairs {
      [".obj:4: 'x' is not a number"] = { "obj", (obj():gsub("v 2.0", "v x", 1)) },
      [".obj:4: 'nan' is not a number from"] = { "obj", (obj():gsub("v 2.0", "v nan", 1)) },
      [".obj:4: a vertex needs 3 numbers, but has 2"] = { "obj", (obj():gsub("v 2.0", "v", 1)) },
      [".obj:24: there is no vertex 13: the file has 12"] = { "obj", obj() .. "f 1 2 13" },
      [".obj:24: '0' names no vertex"] = { "obj", obj() .. "f 0 1 2" },
      ["a face needs 3 vertices or more"] = { "obj", obj() .. "f 1 2" },
      ["holds no faces"] = { "obj", "v 0 0 0" },
      ["encloses no volume"] = { "obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3" },
      ["the file is empty"] = { "stl", "" },
      ["it ends before 'endsolid'"] = { "stl", (text:gsub("endsolid", "")) },
      ["it holds 19 of its 20 triangles"] = { "stl", binary:sub(1, -9) },
      ["must end in .obj or .stl"] = { "ply", "ply" },
    } do
      support.raises(message, load, file[1], file[2])
    end
    support.raises("absent.stl: no such file", neap.shape.mesh, "absent.stl")
  end)

  it("reads other programs' files", function()
    local meshes = support.shared "files/mesh"
    if not meshes then
      return pending "../shared is absent"
    end
    local points = neap.rand { 2000, 3 } * 4 - 2
    local exact = neap.shape.torus { center = { 0, 0, 0 }, radius = 1, tube_radius = 0.5 }
    support.close(neap.shape.mesh(meshes .. "/torus.obj"):distance(points), exact:distance(points), 0.03)
    for _, name in ipairs { "teapot", "multibody" } do
      local solid = neap.shape.mesh(("%s/%s.stl"):format(meshes, name))
      local low, high = solid:bounds()
      local inside = (-solid:distance(low + (high - low) * neap.rand { 2000, 3 })):greater(0):mean():item()
      assert.is_true(inside > 0.02 and inside < 0.6, inside)
    end
  end)
end)
