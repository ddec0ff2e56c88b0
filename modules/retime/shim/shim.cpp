// Grids are made through OpenVDB's registry, never by their constructors, so that the library's own trees are
// used and this file does not compile them again.
#include "retime/shim/shim.h"

#include <openvdb/io/Stream.h>
#include <openvdb/openvdb.h>
#include <tbb/global_control.h>

#include <cerrno>
#include <cstring>
#include <fstream>

namespace vdb = openvdb;

struct NeapVdb {
  vdb::GridPtrVec grids;
  vdb::MetaMap metadata;
};

namespace {

constexpr int LEAF_SIDE = 8, LEAF_VOXELS = 512;

thread_local std::string message;

// Neap's threads are OpenMP's. Having none of TBB's also makes it safe to fork.
void start() {
  static tbb::global_control one_thread(tbb::global_control::max_allowed_parallelism, 1);
  vdb::initialize();
}

template <typename Body> bool guarded(Body body) {
  try {
    body();
    return true;
  } catch (const std::bad_alloc &) {
    message = "out of memory";
  } catch (const std::exception &problem) {
    message = problem.what();
  }
  return false;
}

template <typename Tree, typename Base, typename Body> bool with_tree_as(Base &grid, Body body) {
  if (grid.type() != Tree::treeType()) return false;
  body(static_cast<std::conditional_t<std::is_const_v<Base>, const Tree, Tree> &>(grid.baseTree()));
  return true;
}

// False unless the grid holds real numbers.
template <typename Base, typename Body> bool with_tree(Base &grid, Body body) {
  return with_tree_as<vdb::FloatTree>(grid, body) || with_tree_as<vdb::Vec3STree>(grid, body) ||
         with_tree_as<vdb::DoubleTree>(grid, body) || with_tree_as<vdb::Vec3DTree>(grid, body);
}

template <typename Value> constexpr int CHANNELS = vdb::VecTraits<std::decay_t<Value>>::Size;

template <typename Value> auto &channel(Value &value, [[maybe_unused]] int index) {
  if constexpr (CHANNELS<Value> == 1)
    return value;
  else
    return value.asPointer()[index];
}

// Visits the tiles that are active or differ from the background.
template <typename Tree, typename Visit> void visit_tiles(const Tree &tree, Visit visit) {
  auto visit_node = [&](const auto &node, int side) {
    for (auto tile = node.cbeginValueAll(); tile; ++tile)
      if (tile.isValueOn() || !vdb::math::isExactlyEqual(*tile, tree.background()))
        visit(tile.getCoord(), side, *tile, tile.isValueOn());
  };
  visit_node(tree.root(), Tree::RootNodeType::ChildNodeType::DIM);
  for (auto upper = tree.root().cbeginChildOn(); upper; ++upper) {
    visit_node(*upper, upper->getChildDim());
    for (auto lower = upper->cbeginChildOn(); lower; ++lower) visit_node(*lower, LEAF_SIDE);
  }
}

template <typename Tree> void get_tree(const Tree &tree, NeapVdbLeaves out) {
  auto append = [&](vdb::Coord origin, auto word, auto value) {
    std::copy_n(origin.data(), 3, *out.origins++);
    for (int x = 0; x < LEAF_SIDE; x++) (*out.masks)[x] = word(x);
    out.masks++;
    for (int c = 0; c < CHANNELS<typename Tree::ValueType>; c++)
      for (int i = 0; i < LEAF_VOXELS; i++) *out.values++ = static_cast<float>(channel(value(i), c));
  };
  for (auto leaf = tree.cbeginLeaf(); leaf; ++leaf) {
    const auto *values = leaf->buffer().data();
    append(
        leaf->origin(), [&](int x) { return leaf->getValueMask().template getWord<uint64_t>(x); },
        [&](int i) -> const auto & { return values[i]; });
  }
  visit_tiles(tree, [&](vdb::Coord corner, int side, const auto &value, bool active) {
    for (int x = 0; x < side; x += LEAF_SIDE)
      for (int y = 0; y < side; y += LEAF_SIDE)
        for (int z = 0; z < side; z += LEAF_SIDE)
          append(
              corner.offsetBy(x, y, z),
              [&](int) { return active ? UINT64_MAX : 0; }, [&](int) -> const auto & { return value; });
  });
}

// A leaf of one value becomes a tile again.
template <typename Tree> void set_tree(Tree &tree, int64_t count, NeapVdbLeaves in) {
  for (int64_t n = 0; n < count; n++) {
    vdb::Coord origin(in.origins[n][0], in.origins[n][1], in.origins[n][2]);
    auto *leaf = tree.root().touchLeaf(origin);
    auto *values = leaf->buffer().data();
    for (int x = 0; x < LEAF_SIDE; x++) leaf->getValueMask().template getWord<uint64_t>(x) = in.masks[n][x];
    for (int c = 0; c < CHANNELS<typename Tree::ValueType>; c++)
      for (int i = 0; i < LEAF_VOXELS; i++) channel(values[i], c) = *in.values++;
    typename Tree::ValueType value;
    bool active = false;
    if (leaf->isConstant(value, active)) tree.root().addTile(1, origin, value, active);
  }
}

// The library ignores a stream's failures, so the streams here throw.
NeapVdb *read(const char *path) {
  auto file = std::make_unique<NeapVdb>();
  std::ifstream in(path, std::ios::binary);
  if (!in) {
    message = std::strerror(errno);
    return nullptr;
  }
  bool ok = guarded([&] {
    start();
    in.exceptions(std::ios::failbit | std::ios::badbit);
    vdb::io::Stream stream(in, /*delayLoad=*/false);
    file->grids = *stream.getGrids();
    file->metadata = *stream.getMetadata();
  });
  if (!ok)
    message =
        in.eof() ? "the file is truncated" : "the file is corrupt, or of a later OpenVDB (" + message + ")";
  return ok ? file.release() : nullptr;
}

// io::Stream leaves out the offsets by which readers find a grid.
struct SeekableArchive : vdb::io::Archive {
  using vdb::io::Archive::write;
};

bool write(const NeapVdb *file, const char *path) {
  std::ofstream out(path, std::ios::binary);
  bool ok = guarded([&] {
    out.exceptions(std::ios::failbit | std::ios::badbit);
    SeekableArchive().write(out, file->grids, /*seekable=*/true, file->metadata);
    out.close();
  });
  if (!out) message = std::strerror(errno);
  return ok;
}

NeapVdb *create(const NeapVdb *model) {
  NeapVdb *file = nullptr;
  guarded([&] {
    start();
    file = new NeapVdb{{}, model ? model->metadata : vdb::MetaMap()};
  });
  return file;
}

bool describe(const NeapVdb *file, int index, NeapVdbGrid *out) {
  return guarded([&] {
    const vdb::GridBase &grid = *file->grids.at(index);
    *out = {};
    grid.valueType().copy(out->value_type, sizeof out->value_type - 1);
    out->voxels = static_cast<int64_t>(grid.activeVoxelCount());
    vdb::CoordBBox box = grid.evalActiveVoxelBoundingBox();
    std::copy_n(box.min().data(), 3, out->low);
    std::copy_n(box.max().data(), 3, out->high);
    vdb::Mat4d matrix = grid.transform().baseMap()->getAffineMap()->getMat4();
    for (int row = 0; row < 3; row++)
      for (int column = 0; column < 4; column++) out->placement[row][column] = matrix(column, row);
    if (!grid.transform().isLinear()) return;
    with_tree(grid, [&](const auto &tree) {
      out->channels = CHANNELS<decltype(tree.background())>;
      for (int c = 0; c < out->channels; c++)
        out->background[c] = static_cast<float>(channel(tree.background(), c));
      out->leaves = grid.baseTree().leafCount();
      visit_tiles(tree, [&](vdb::Coord, int64_t side, const auto &, bool) {
        out->leaves += side * side * side / LEAF_VOXELS;
      });
    });
  });
}

bool get_leaves(const NeapVdb *file, int index, NeapVdbLeaves leaves) {
  return guarded([&] {
    with_tree(std::as_const(*file->grids.at(index)), [&](const auto &tree) { get_tree(tree, leaves); });
  });
}

bool get_metadata(const NeapVdb *file, int index, NeapVdbVisit *visit, void *context) {
  return guarded([&] {
    const vdb::MetaMap &metadata = index == NEAP_VDB_NO_GRID ? file->metadata : *file->grids.at(index);
    for (auto entry = metadata.beginMeta(); entry != metadata.endMeta(); ++entry)
      visit(context, entry->first.c_str(), entry->second->str().c_str());
  });
}

bool set_metadata(NeapVdb *file, int index, const char *name, const char *value) {
  return guarded([&] {
    vdb::MetaMap &metadata = index == NEAP_VDB_NO_GRID ? file->metadata : *file->grids.at(index);
    metadata.removeMeta(name);
    if (std::strcmp(name, vdb::GridBase::META_SAVE_HALF_FLOAT) == 0)
      metadata.insertMeta(name, vdb::BoolMetadata(std::strcmp(value, "true") == 0));
    else
      metadata.insertMeta(name, vdb::StringMetadata(value));
  });
}

bool add_copy(NeapVdb *file, const NeapVdb *from, int index) {
  return guarded([&] { file->grids.push_back(from->grids.at(index)->copyGrid()); });
}

vdb::GridBase::Ptr new_grid(const NeapVdbGrid &description) {
  vdb::GridBase::Ptr grid = vdb::GridBase::createGrid(description.channels == 1 ? vdb::FloatTree::treeType()
                                                                                : vdb::Vec3STree::treeType());
  with_tree(*grid, [&](auto &tree) {
    auto background = tree.background();
    for (int c = 0; c < description.channels; c++) channel(background, c) = description.background[c];
    tree.root().setBackground(background, /*updateChildNodes=*/false);
  });
  return grid;
}

bool add_leaves(NeapVdb *file, const NeapVdb *model, int index, const NeapVdbGrid *description,
                NeapVdbLeaves leaves) {
  return guarded([&] {
    vdb::GridBase::Ptr grid = model ? model->grids.at(index)->copyGridWithNewTree() : new_grid(*description);
    with_tree(*grid, [&](auto &tree) {
      if (CHANNELS<decltype(tree.background())> != description->channels)
        throw std::invalid_argument("the volume and the grid differ in their channels");
      set_tree(tree, description->leaves, leaves);
    });
    file->grids.push_back(grid);
  });
}

bool set_placement(NeapVdb *file, int index, const double placement[3][4]) {
  vdb::Mat4d matrix = vdb::Mat4d::identity();
  for (int row = 0; row < 3; row++)
    for (int column = 0; column < 4; column++) matrix(column, row) = placement[row][column];
  return guarded(
      [&] { file->grids.at(index)->setTransform(vdb::math::Transform::createLinearTransform(matrix)); });
}

} // namespace

const NeapVdbShim neap_vdb_shim = {
    [] { return message.c_str(); },
    read,
    write,
    create,
    [](NeapVdb *file) { delete file; },
    [](const NeapVdb *file) { return static_cast<int>(file->grids.size()); },
    describe,
    get_leaves,
    get_metadata,
    set_metadata,
    add_copy,
    add_leaves,
    set_placement,
};
