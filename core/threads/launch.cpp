#include "core/threads/launch.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <vector>

#include "core/text.hpp"

namespace gridstream {
namespace {

/// Slurm's "4(x2),3": four tasks on each of two nodes, then three on one.
Index tasks_on_node(const std::string& list, Index node) {
  for (const std::string& group : split(list, ",")) {
    const auto numbers = split(group, "(x)");
    node -= numbers.size() > 1 ? parse_integer(numbers[1]).value_or(1) : 1;
    if (node < 0 && !numbers.empty()) return parse_integer(numbers[0]).value_or(1);
  }
  return 1;
}

struct LaunchVariables {
  const std::function<std::string(const char*)>& text;

  [[nodiscard]] bool has(const char* name) const { return !text(name).empty(); }

  /// 0 if it is not set.
  [[nodiscard]] Index number(const char* name) const {
    return std::clamp<Index>(parse_integer(text(name)).value_or(0), 0, 1 << 24);
  }
};

/// Inside a Slurm job, mpirun starts its daemons on the other nodes with srun. So ranks there have the variables of a
/// step, while those on mpirun's own node have none. None of Slurm's variables may be used here.
Launch launch_by_open_mpi(const LaunchVariables& variables) {
  Launch launch{.rank = variables.number("OMPI_COMM_WORLD_RANK"),
                .world = variables.number("OMPI_COMM_WORLD_SIZE"),
                .local_rank = variables.number("OMPI_COMM_WORLD_LOCAL_RANK"),
                .local_world = variables.number("OMPI_COMM_WORLD_LOCAL_SIZE"),
                .may_bind = true,
                .nodes = variables.number("OMPI_MCA_orte_num_nodes"),  // Version 5 has no such variable.
                .run = variables.text("PMIX_NAMESPACE")};
  // Before version 5 the namespace is a short hash, but each launch also has a random key.
  if (launch.nodes > 0) launch.run += variables.text("OMPI_MCA_orte_precondition_transports");
  return launch;
}

/// The mpiexec of MPICH and of Intel MPI, which starts its daemons as Open MPI does.
Launch launch_by_hydra(const LaunchVariables& variables) {
  return {.rank = variables.number("PMI_RANK"),
          .world = variables.number("PMI_SIZE"),
          .local_rank = variables.number("MPI_LOCALRANKID"),
          .local_world = variables.number("MPI_LOCALNRANKS"),
          .may_bind = true};
}

/// PALS gives the number of ranks only beside Cray's own PMI. With PMIx, as on Aurora, job scripts set PALS_WORLD_SIZE.
Launch launch_by_pals(const LaunchVariables& variables) {
  const Index world = variables.number(variables.has("PMI_SIZE") ? "PMI_SIZE" : "PALS_WORLD_SIZE");
  Launch launch{
      .rank = variables.number("PALS_RANKID"),
      .world = std::max<Index>(world, 1),
      .local_rank = variables.number("PALS_LOCAL_RANKID"),
      .local_world = variables.number(variables.has("PALS_LOCAL_SIZE") ? "PALS_LOCAL_SIZE" : "PMI_LOCAL_SIZE"),
      .may_bind = true,
      .run = variables.text("PALS_APID")};
  launch.hides_world = world == 0 && (launch.rank > 0 || launch.local_world > 1);
  return launch;
}

Launch launch_by_srun(const LaunchVariables& variables) {
  Launch launch{
      .rank = variables.number("SLURM_PROCID"),
      .world = variables.number("SLURM_STEP_NUM_TASKS"),
      .local_rank = variables.number("SLURM_LOCALID"),
      .local_world = tasks_on_node(variables.text("SLURM_STEP_TASKS_PER_NODE"), variables.number("SLURM_NODEID")),
      .may_bind = true,
      .nodes = variables.number("SLURM_STEP_NUM_NODES")};
  if (variables.has("SLURM_JOB_ID") && variables.has("SLURM_STEP_ID")) {  // A job that is queued again keeps both.
    launch.run = fmt::format("{}.{}.{}", variables.text("SLURM_JOB_ID"), variables.text("SLURM_STEP_ID"),
                             variables.number("SLURM_RESTART_COUNT"));
  }
  return launch;
}

Launch innermost_launch(const LaunchVariables& variables) {
  if (variables.number("OMPI_COMM_WORLD_SIZE") > 0) return launch_by_open_mpi(variables);
  if (variables.number("PMI_SIZE") > 0 && variables.number("MPI_LOCALNRANKS") > 0) return launch_by_hydra(variables);
  // A batch script has Slurm's other variables too, but only srun sets those of a step.
  const bool is_in_step = variables.number("SLURM_STEP_NUM_TASKS") > 0;
  // On a Cray, srun sets the variables of PALS too, but for its local size.
  if (variables.has("PALS_LOCAL_SIZE") || (variables.has("PALS_RANKID") && !is_in_step))
    return launch_by_pals(variables);
  if (is_in_step) return launch_by_srun(variables);
  return {};
}

/// "0-3,8".
Index count_cpus(const std::string& list) {
  Index count = 0;
  for (const std::string& range : split(list, ",")) {
    const auto ends = split(range, "-");
    if (!ends.empty()) count += parse_integer(ends.back()).value_or(0) - parse_integer(ends[0]).value_or(0) + 1;
  }
  return count;
}

std::vector<std::string> first_words(const std::string& path) {
  std::string line;
  std::getline(std::ifstream{path}, line);
  return split(line, " ");
}

/// Applies the limits of one control group, of either version.
void apply_group(const std::string& mount, const std::string& group, Cores& cores) {
  std::vector<std::string> limit = first_words(mount + group + "/cpu.max");
  for (const char* file : {"/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) {
    for (std::string& word : first_words(std::string{mount}.append("/cpu").append(group).append(file)))
      limit.push_back(std::move(word));
  }
  const Index quota = limit.size() == 2 ? parse_integer(limit[0]).value_or(0) : 0;
  const Index period = limit.size() == 2 ? parse_integer(limit[1]).value_or(0) : 0;
  if (quota > 0 && period > 0) cores.quota = std::min(cores.quota, ceil_div(quota, period));
  // Slurm may give each task a group with only its own cores, below the step's.
  if (group.find("/task_") != std::string::npos) return;
  for (const std::string& path :
       {mount + group + "/cpuset.cpus.effective", fmt::format("{}/cpuset{}/cpuset.effective_cpus", mount, group)}) {
    if (const auto list = first_words(path); !list.empty()) cores.node = std::min(cores.node, count_cpus(list[0]));
  }
}

/// Whether OpenMP was asked to pin its threads, in the words of the standard, of GNU or of Intel and LLVM.
bool openmp_binds() {
  const std::array variables{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::any_of(variables.begin(), variables.end(), [](const char* name) { return !environment(name).empty(); });
}

/// Wheels carry their own copies of libgomp, libomp or libiomp5, each under a name of its own.
std::vector<std::string> loaded_openmp_libraries() {
  std::vector<std::string> paths;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
        const std::string_view path = library->dlpi_name;
        if (path.find("omp", path.rfind('/')) != std::string_view::npos)
          static_cast<std::vector<std::string>*>(found)->emplace_back(path);
        return 0;
      },
      &paths);
  return paths;
}

/// OpenMP makes its places from the CPUs that the process had before any thread was pinned.
void add_openmp_places(const std::string& path, cpu_set_t& cpus) {
  void* library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  auto* const count_places = reinterpret_cast<int (*)()>(::dlsym(library, "omp_get_num_places"));
  auto* const count_cpus_of = reinterpret_cast<int (*)(int)>(::dlsym(library, "omp_get_place_num_procs"));
  auto* const list_cpus_of = reinterpret_cast<void (*)(int, int*)>(::dlsym(library, "omp_get_place_proc_ids"));
  const bool has_places = count_places != nullptr && count_cpus_of != nullptr && list_cpus_of != nullptr;
  for (int place = 0; has_places && place < count_places(); ++place) {
    std::vector<int> numbers(count_cpus_of(place));
    list_cpus_of(place, numbers.data());
    for (const int number : numbers) CPU_SET(number, &cpus);
  }
  ::dlclose(library);
}

}  // namespace

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): we never set any
  return value != nullptr ? value : "";
}

Launch read_launch(const std::function<std::string(const char*)>& variable) {
  const LaunchVariables variables{variable};
  Launch launch = innermost_launch(variables);
  // torchrun may run inside any of those.
  if (variables.has("LOCAL_RANK")) launch.local_rank = variables.number("LOCAL_RANK");
  if (variables.number("LOCAL_WORLD_SIZE") > launch.local_world) {
    launch.local_world = variables.number("LOCAL_WORLD_SIZE");
    launch.may_bind = false;
  }
  if (variables.number("GROUP_WORLD_SIZE") > 0) launch.nodes = variables.number("GROUP_WORLD_SIZE");
  launch.local_world = std::max<Index>(launch.local_world, 1);
  return launch;
}

cpu_set_t cpus_of_process() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) CPU_ZERO(&cpus);
  if (!openmp_binds()) return cpus;
  for (const std::string& path : loaded_openmp_libraries()) add_openmp_places(path, cpus);
  return cpus;
}

void run_on(const cpu_set_t& cpus) {
  if (openmp_binds()) ::sched_setaffinity(0, sizeof cpus, &cpus);  // If it fails, the thread is only slower.
}

Cores read_cores(const std::string& root) {
  const cpu_set_t allowed = cpus_of_process();
  Cores cores{.node = std::thread::hardware_concurrency()};
  cores.affinity = CPU_COUNT(&allowed) > 0 ? CPU_COUNT(&allowed) : cores.node;
  if (const auto online = first_words(root + "/sys/devices/system/cpu/online"); !online.empty())
    cores.node = count_cpus(online[0]);
  const std::string mount = root + "/sys/fs/cgroup";
  apply_group(mount, "", cores);
  std::ifstream groups{root + "/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::") && line.substr(0, line.find('/')).find("cpu") == std::string::npos) continue;
    for (std::string group = line.substr(std::min(line.find('/'), line.size())); group.size() > 1;
         group.resize(group.rfind('/')))
      apply_group(mount, group, cores);
  }
  return cores;
}

Index share_of_cores(const Cores& cores, const Launch& launch) {
  const Index shared = std::min(launch.may_bind ? std::max(cores.node, cores.affinity) : cores.affinity, cores.quota);
  return std::max<Index>(1, std::min(cores.affinity, shared / launch.local_world));
}

}  // namespace gridstream
