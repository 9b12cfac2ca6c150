#include "core/threads/launch.hpp"

#include "tests/support/loading.hpp"

namespace gridstream::test {
namespace {

Launch launched(std::map<std::string, std::string> variables) {
  return read_launch([&](const char* name) { return variables[name]; });
}

using Ranks = Test;

TEST_F(Ranks, EachLauncherIsUnderstoodAndABatchScriptIsNotOne) {
  const Launch slurm = launched({{"SLURM_STEP_NUM_TASKS", "11"},
                                 {"SLURM_PROCID", "9"},
                                 {"SLURM_LOCALID", "1"},
                                 {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3"},
                                 {"SLURM_NODEID", "2"}});
  EXPECT_EQ((std::array{slurm.rank, slurm.world, slurm.local_rank, slurm.local_world}),
            (std::array<Index, 4>{9, 11, 1, 3}));
  EXPECT_EQ(launched({{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}}).world, 1);
  EXPECT_EQ(launched({{"PMI_SIZE", "6"}, {"PMI_RANK", "5"}, {"MPI_LOCALNRANKS", "2"}}).rank, 5);
  const Launch nested = launched({{"SLURM_STEP_NUM_TASKS", "2"}, {"LOCAL_WORLD_SIZE", "8"}, {"LOCAL_RANK", "3"}});
  EXPECT_EQ(nested.local_rank, 3);
  EXPECT_EQ(nested.local_world, 8);
}

TEST_F(Ranks, PalsIsUnderstoodWithEitherPmiAndIsNotMistakenForSrun) {
  std::map<std::string, std::string> variables{
      {"PALS_RANKID", "6"}, {"PALS_LOCAL_RANKID", "2"}, {"PALS_LOCAL_SIZE", "4"}, {"PALS_APID", "a1"}};
  const Launch pmix = launched(variables);
  EXPECT_EQ((std::array{pmix.rank, pmix.local_rank, pmix.local_world}), (std::array<Index, 3>{6, 2, 4}));
  EXPECT_TRUE(pmix.hides_world);
  EXPECT_EQ(pmix.run, "a1");
  EXPECT_EQ(share_of_cores({64, 64}, pmix), 16);
  variables["PMI_SIZE"] = "8";
  EXPECT_EQ(launched(variables).world, 8);
  EXPECT_FALSE(launched(variables).hides_world);

  const Launch srun = launched({{"PALS_RANKID", "6"}, {"SLURM_STEP_NUM_TASKS", "8"}, {"SLURM_STEP_NUM_NODES", "2"}});
  EXPECT_EQ((std::array{srun.world, srun.nodes}), (std::array<Index, 2>{8, 2}));
}

TEST_F(Ranks, AgreeUnderMpirunThoughOnlySomeAreInASlurmStep) {
  for (const char* nodes_before_version_5 : {"3", ""}) {
    std::map<std::string, std::string> variables{{"OMPI_COMM_WORLD_SIZE", "10"},
                                                 {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"},
                                                 {"OMPI_MCA_orte_num_nodes", nodes_before_version_5},
                                                 {"PMIX_NAMESPACE", "first"},
                                                 {"SLURM_JOB_ID", "7"}};
    const Launch beside_mpirun = launched(variables);
    variables["OMPI_COMM_WORLD_LOCAL_SIZE"] = "2";
    variables.insert({{"SLURM_STEP_ID", "0"}, {"SLURM_STEP_NUM_NODES", "2"}, {"SLURM_STEP_NUM_TASKS", "2"}});
    EXPECT_EQ(launched(variables).nodes, beside_mpirun.nodes);
    EXPECT_EQ(launched(variables).run, beside_mpirun.run);
    variables["PMIX_NAMESPACE"] = "second";
    EXPECT_NE(launched(variables).run, beside_mpirun.run);
  }
}

TEST_F(Ranks, ShareTheCoresOfANodeOnlyOnce) {
  const Launch torchrun = launched({{"LOCAL_WORLD_SIZE", "4"}});
  const Launch mpirun = launched({{"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}});
  EXPECT_EQ(share_of_cores({64, 64}, {}), 64);
  EXPECT_EQ(share_of_cores({32, 64}, torchrun), 8);
  EXPECT_EQ(share_of_cores({64, 64}, mpirun), 16);
  EXPECT_EQ(share_of_cores({16, 64}, mpirun), 16);  // Bound to its share already.
  EXPECT_EQ(share_of_cores({64, 64, 8}, mpirun), 2);
  EXPECT_EQ(share_of_cores({2, 2}, torchrun), 1);
}

TEST_F(Ranks, LimitsOfEveryEnclosingControlGroupCount) {
  for (const char* folder : {"proc/self", "sys/fs/cgroup/job/step/task_0", "sys/devices/system/cpu"})
    std::filesystem::create_directories(folder);
  write_text("proc/self/cgroup", "0::/job/step/task_0\n");
  write_text("sys/devices/system/cpu/online", "0-63\n");
  write_text("sys/fs/cgroup/job/cpu.max", "550000 100000\n");
  write_text("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  write_text("sys/fs/cgroup/job/step/cpuset.cpus.effective", "0-7,32-39,50\n");
  write_text("sys/fs/cgroup/job/step/task_0/cpuset.cpus.effective", "0-1\n");
  EXPECT_EQ(read_cores(".").quota, 6);
  EXPECT_EQ(read_cores(".").node, 17);
}

}  // namespace
}  // namespace gridstream::test
