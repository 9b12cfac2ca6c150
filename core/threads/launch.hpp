#pragma once

#include <sched.h>

#include <functional>
#include <string>

#include "core/numbers.hpp"

// What torchrun, mpirun, srun and Cray's PALS tell a process about its fellows, and what share of the machine that
// leaves it.

namespace gridstream {

/// Empty if the variable is not set.
std::string environment(const char* variable);

struct Launch {
  Index rank = 0;  ///< Under any launcher but torchrun.
  Index world = 1;
  Index local_rank = 0;  ///< On this node.
  Index local_world = 1;
  bool may_bind = false;     ///< The launcher may have given each rank cores of its own.
  bool hides_world = false;  ///< There are several ranks, and the launcher does not say how many. `world` is then 1.

  // Ranks must agree on these, so each comes only from variables that the launcher gives all ranks alike.
  Index nodes = 0;  ///< 0 if the launcher does not say.
  std::string run;  ///< Tells this launch from all others. Empty if the launcher has no such name.
};

Launch read_launch(const std::function<std::string(const char*)>& variable);

struct Cores {
  Index affinity = 1;   ///< That this process may run on.
  Index node = 1;       ///< That its container or its job has on this machine.
  Index quota = kHuge;  ///< The container's limit on CPU time.
};

/// The CPUs that this process may run on. Under OMP_PROC_BIND, OpenMP pins the main thread to one of them, and new
/// threads inherit that; so these are the calling thread's CPUs and those of OpenMP's places.
cpu_set_t cpus_of_process();

/// Lets the calling thread run on all of `cpus`. For our own threads.
void run_on(const cpu_set_t& cpus);

/// From the kernel. `root` stands before /proc and /sys.
Cores read_cores(const std::string& root = "");
Index share_of_cores(const Cores& cores, const Launch& launch);

inline Index cores_for_this_rank() { return share_of_cores(read_cores(), read_launch(environment)); }

}  // namespace gridstream
