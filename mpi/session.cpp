#include "session.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "hoist/mpi.hpp"
#include "refuse.hpp"

namespace hoist::mpi {
namespace {

const char* name_of_level(int level) {
  if (level == MPI_THREAD_SINGLE) return "MPI_THREAD_SINGLE";
  return level == MPI_THREAD_FUNNELED ? "MPI_THREAD_FUNNELED" : "MPI_THREAD_SERIALIZED";
}

}  // namespace

bool is_launched() noexcept {
  // Open MPI's launcher sets the first; those of batch systems and other libraries, the others.
  constexpr std::array names{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

Session::Library::Library() {
  int is_finalised = 0;
  MPI_Finalized(&is_finalised);
  if (is_finalised != 0) {
    refuse(ErrorCode::invalid_argument,
           "MPI has been finalised, and cannot start again; to run several jobs, call "
           "MPI_Init_thread before the first and MPI_Finalize after the last");
  }
  int is_initialised = 0;
  MPI_Initialized(&is_initialised);
  is_ours = is_initialised == 0;
  int level = 0;
  if (is_ours) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
}

Session::Library::~Library() {
  if (is_ours) MPI_Finalize();
}

Session::Session(MPI_Comm parent) {
  int is_between_groups = 0;
  if (parent != MPI_COMM_NULL) MPI_Comm_test_inter(parent, &is_between_groups);
  if (parent == MPI_COMM_NULL || is_between_groups != 0 ||
      MPI_Comm_dup(parent, &communicator_) != MPI_SUCCESS) {
    refuse(ErrorCode::invalid_argument, "a job needs an intracommunicator that MPI can duplicate");
  }
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(communicator_, &rank_);
  MPI_Comm_size(communicator_, &ranks_);
  require_threads();

  MPI_Comm neighbours = MPI_COMM_NULL;
  MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &neighbours);
  MPI_Allreduce(&rank_, &machine_, 1, MPI_INT, MPI_MIN, neighbours);
  MPI_Comm_free(&neighbours);
}

Session::~Session() { MPI_Comm_free(&communicator_); }

// The ranks decide together, since one that gave up alone would leave the others waiting.
void Session::require_threads() {
  struct {
    int level;
    int rank;
  } least{0, rank_};
  MPI_Query_thread(&least.level);
  MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_2INT, MPI_MINLOC, communicator_);
  if (least.level >= MPI_THREAD_MULTIPLE) return;
  MPI_Comm_free(&communicator_);
  refuse(ErrorCode::unsupported,
         "rank {}: MPI gives {}, but Hoist calls it from a thread of its own; initialise it with "
         "MPI_Init_thread and MPI_THREAD_MULTIPLE",
         least.rank, name_of_level(least.level));
}

}  // namespace hoist::mpi
