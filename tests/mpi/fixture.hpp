#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <initializer_list>
#include <string_view>

#include "hoist/mpi.hpp"
#include "support/rig.hpp"

namespace hoist::mpi {

using testing_support::Bytes;
using testing_support::random_bytes;
using testing_support::read_back;
using testing_support::throws;

class ThreeRanks : public testing::Test {
 protected:
  using Body = std::function<void(const Job&)>;

  ThreeRanks() { MPI_Comm_rank(MPI_COMM_WORLD, &rank); }

  /// A busy machine must not look like a rank that is stuck.
  void succeeds(const Body& body) const { run(runtime, body, {.patience = Seconds(50)}); }
  [[nodiscard]] testing::AssertionResult fails(ErrorCode code,
                                               std::initializer_list<std::string_view> words,
                                               const Body& body) const {
    return throws(code, words, [&] { succeeds(body); });
  }

  static TensorView view(const Buffer& buffer) { return {buffer, DType::u8, {buffer.bytes()}}; }
  static TensorView view(Bytes& bytes) { return {bytes, DType::u8, {bytes.size()}}; }

  int rank = 0;
  Runtime runtime = testing_support::make_runtime({"backends.sim.devices=4", "host.threads=2"});
  Device device = runtime.device("sim:0");
};

}  // namespace hoist::mpi
