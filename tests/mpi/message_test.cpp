// Messages between ranks, and how a job ends when they go wrong.
#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "mpi/fixture.hpp"

namespace hoist::mpi {
namespace {

using Messages = ThreeRanks;
using testing::ElementsAre;

TEST_F(Messages, GoRoundARingBetweenDevicesInAnySize) {
  succeeds([&](const Job& job) {
    const int before = (rank + 2) % 3;
    for (const std::size_t size : {0, 1, 5000, 1 << 20}) {
      Bytes mine = random_bytes(size, rank);
      const Buffer out = device.allocate(size);
      const Buffer in = device.allocate(size);
      runtime.copy(std::span(mine), out);
      const Operation sent = job.send(device, view(out), (rank + 1) % 3);
      job.receive(device, view(in), before);
      EXPECT_TRUE(read_back(runtime, in) == random_bytes(size, before));
      sent.wait();
    }
  });
}

TEST_F(Messages, TakeStridedViews) {
  std::vector<int> matrix{0, 1, 2, 3, 4, 5};
  std::vector<int> column{9, 9, 9, 9};
  succeeds([&](const Job& job) {
    job.send(device, TensorView(matrix, DType::i32, {2, 3}).sliced(1, 1, 1), rank);
    job.receive(device, TensorView(column, DType::i32, {2, 2}).sliced(1, 0, 1), rank);
  });
  EXPECT_THAT(column, ElementsAre(1, 9, 4, 9));
}

TEST_F(Messages, MeetInTheOrderOfTheCallsWhicheverIsReadyFirst) {
  Bytes first = random_bytes(8, rank);
  Bytes second = random_bytes(8, rank + 10);
  testing_support::Gate gate;
  succeeds([&](const Job& job) {
    if (rank == 0) {
      job.send(device, view(first), 1, {.after = {runtime.submit(gate.waiter())}});
      job.send(device, view(second), 1).wait();
      gate.open();
    } else if (rank == 1) {
      job.receive(device, view(first), 0);
      job.receive(device, view(second), 0);
    }
  });
  EXPECT_EQ(first, random_bytes(8, rank == 1 ? 0 : rank));
  EXPECT_EQ(second, random_bytes(8, rank == 1 ? 10 : rank + 10));
}

TEST_F(Messages, WaitWithoutAThreadEachWhileKernelsRun) {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  std::vector<Bytes> boxes(100, Bytes(4, static_cast<std::byte>(rank)));
  succeeds([&](const Job& job) {
    if (rank == 0) {
      const auto before = threads();
      std::vector<Operation> waiting;
      waiting.reserve(boxes.size());
      for (Bytes& box : boxes) waiting.push_back(job.receive(device, view(box), 1));
      runtime.submit(device, [](const Stream& stream) { stream.run([] {}); }).wait();
      runtime.submit([] {}, {.priority = 0}).wait();
      EXPECT_LT(threads(), before + 10);
      EXPECT_EQ(waiting.front().state(), OperationState::waiting);
    }
    EXPECT_THAT(job.exchange(std::string(rank, 'x')), ElementsAre("", "x", "xx"));
    if (rank == 1) {
      for (Bytes& box : boxes) job.send(device, view(box), 0);
    }
  });
  EXPECT_EQ(std::ranges::count(boxes, Bytes(4, static_cast<std::byte>(rank == 2 ? 2 : 1))), 100);
}

TEST_F(Messages, ARankThatThrowsEndsTheWaitsOfAllWithItsWords) {
  Bytes large(1 << 20);
  EXPECT_TRUE(fails(ErrorCode::failed, {"rank 2: no luck"}, [&](const Job& job) {
    if (rank == 2) throw std::runtime_error("no luck");
    const Operation stuck =
        rank == 0 ? job.send(device, view(large), 2) : job.receive(device, view(large), 0);
    EXPECT_TRUE(throws(ErrorCode::failed, {"rank 2: no luck"}, [&] { stuck.wait(); }));
  }));
}

TEST_F(Messages, AFailureAfterTheOthersHaveFinishedStillReachesThem) {
  EXPECT_TRUE(fails(ErrorCode::io, {"rank 1: late"}, [&](const Job& job) {
    EXPECT_EQ(job.exchange("").size(), 3U);
    if (rank == 1) throw Error(ErrorCode::io, "late");
  }));
}

TEST_F(Messages, AKernelThatFailsBeforeASendFailsTheJobUnasked) {
  Bytes box(8);
  EXPECT_TRUE(fails(ErrorCode::device_lost, {"rank 1: on fire"}, [&](const Job& job) {
    if (rank == 1) {
      const Operation kernel = runtime.submit(device, [](const Stream& stream) {
        stream.run([] { throw Error(ErrorCode::device_lost, "on fire"); });
      });
      job.send(device, view(device.allocate(8)), 2, {.after = {kernel}});
    }
    job.receive(device, view(box), (rank + 2) % 3).wait();
  }));
}

TEST_F(Messages, ACancelledSendFailsTheJobInsteadOfLeavingItsReceiverWaiting) {
  Bytes box(8);
  testing_support::Gate gate;
  EXPECT_TRUE(fails(ErrorCode::cancelled, {"rank 0: ", "cancelled"}, [&](const Job& job) {
    if (rank == 0) {
      job.send(device, view(device.allocate(8)), 1, {.after = {runtime.submit(gate.waiter())}})
          .cancel();
    }
    job.receive(device, view(box), (rank + 2) % 3).wait();
  }));
}

TEST_F(Messages, NoRankWaitsForOneThatHasLeft) {
  Bytes box(8);
  EXPECT_TRUE(fails(ErrorCode::failed, {"has left the job without"}, [&](const Job& job) {
    if (rank == 0) job.receive(device, view(box), 1).wait();
  }));
  EXPECT_TRUE(fails(ErrorCode::failed, {"rank 0: rank 2 has left the job without receiving"},
                    [&](const Job& job) {
                      if (rank == 0) job.send(device, view(box), 2);
                    }));
  EXPECT_TRUE(fails(ErrorCode::failed, {"rank 1 has left", "collective"}, [&](const Job& job) {
    if (rank != 1) ADD_FAILURE() << job.exchange("anyone?").size();
  }));
}

TEST_F(Messages, ThatDifferInSizeFailTheJobAndWriteNothing) {
  Bytes box(rank == 0 ? 9 : 8, static_cast<std::byte>(rank));
  EXPECT_TRUE(fails(ErrorCode::invalid_argument,
                    {"rank 1: rank 0 has sent 9 bytes, but u8 [8] takes 8"}, [&](const Job& job) {
                      if (rank == 0) job.send(device, view(box), 1);
                      if (rank == 1) job.receive(device, view(box), 0);
                    }));
  EXPECT_EQ(box.back(), static_cast<std::byte>(rank));
}

TEST_F(Messages, ThatCannotBeSentAreRefusedAtOnceAndLeaveTheJobSound) {
  Bytes box(8);
  succeeds([&](const Job& job) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"no rank 3 in a job of 3"},
                       [&] { job.send(device, view(box), 3); }));
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"2 GiB", "in parts"},
                       [&] { job.send(device, {box, DType::u8, {2 * gib}, {0}}, 0); }));
  });
}

TEST_F(Messages, StayInsideTheCommunicatorOfTheirJob) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  std::vector<std::string> heard;
  run(runtime, [&](const Job& job) { heard = job.exchange(std::to_string(rank)); }, {half});
  EXPECT_EQ(heard,
            (rank == 1 ? std::vector<std::string>{"1"} : std::vector<std::string>{"0", "2"}));
  MPI_Comm_free(&half);
}

}  // namespace
}  // namespace hoist::mpi
