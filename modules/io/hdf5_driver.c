// The library's POSIX driver, less two habits.
//
// It knows a file that the process has open already, and answers from what it read then. But another program
// may have written since, and a script's last handle stays open until it is collected. Here each opening
// reads the file anew.
//
// It locks files whenever HDF5_USE_FILE_LOCKING says so, whatever it is asked, which shuts readers out of a
// live run.
#include "io/hdf5_private.h"

static herr_t leave_unlocked(H5FD_t *file, hbool_t is_for_writing) {
  (void)file, (void)is_for_writing;
  return 0;
}

// Only an open file shows its driver's functions.
static hid_t register_driver(void) {
  hid_t use = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_sec2(use);
  H5FD_t *example = H5FDopen("/dev/null", H5F_ACC_RDONLY, use, HADDR_UNDEF);
  hdf5_release(use);
  if (!example) return H5FD_SEC2;
  H5FD_class_t driver = *example->cls;
  H5FDclose(example);
  driver.cmp = NULL, driver.lock = leave_unlocked;
  return H5FDregister(&driver);
}

void hdf5_use_driver(hid_t properties) {
  static hid_t driver;
  if (!driver) driver = register_driver();
  H5Pset_driver(properties, driver, NULL);
  H5Pset_file_locking(properties, false, true);
}
