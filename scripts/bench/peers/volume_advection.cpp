// Times OpenVDB's VolumeAdvection: one midpoint step with trilinear sampling, on two threads.
//
//   volume_advection IN.vdb OUT.vdb    advects `density` by `velocity` for a time of 1, and prints the
//   seconds
#include <openvdb/openvdb.h>
#include <openvdb/tools/VolumeAdvect.h>
#include <tbb/global_control.h>

#include <chrono>
#include <cstdio>

int main(int count, char **words) {
  if (count != 3) return 2;
  tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 2);
  openvdb::initialize();
  openvdb::io::File file(words[1]);
  file.open(/*delayLoad=*/false);
  auto density = openvdb::gridPtrCast<openvdb::FloatGrid>(file.readGrid("density"));
  auto velocity = openvdb::gridPtrCast<openvdb::Vec3SGrid>(file.readGrid("velocity"));
  openvdb::tools::VolumeAdvection<openvdb::Vec3SGrid> advection(*velocity);
  advection.setIntegrator(openvdb::tools::Scheme::MID);
  advection.setLimiter(openvdb::tools::Scheme::NO_LIMITER);
  openvdb::FloatGrid::Ptr moved;
  double best = 1e9;
  for (int run = 0; run < 3; run++) {
    auto start = std::chrono::steady_clock::now();
    moved = advection.advect<openvdb::FloatGrid, openvdb::tools::BoxSampler>(*density, 1);
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  openvdb::io::File(words[2]).write({moved});
  std::printf("%g\n", best);
}
