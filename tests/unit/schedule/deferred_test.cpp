// Operations that end when the application says so.
#include <future>
#include <vector>

#include "support/rig.hpp"

namespace hoist {
namespace {

using testing_support::make_runtime;
using testing_support::throws;

TEST(Deferred, HoldsItsDependentsButNoThread) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  std::vector<std::promise<Completion>> started(20);
  std::vector<int> values(started.size());
  std::vector<Operation> readers;
  readers.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::span value(&values[i], 1);
    runtime.defer([&, i](const Completion& end) { started[i].set_value(end); },
                  {.writes = {value}});
    readers.push_back(runtime.submit([value] { value[0] *= 2; }, {.writes = {value}}));
  }
  for (std::size_t i = values.size(); i-- > 0;) {
    const Completion end = started[i].get_future().get();
    EXPECT_EQ(readers[i].state(), OperationState::waiting);
    values[i] = 21;
    end();
    end(std::make_exception_ptr(Error(ErrorCode::io, "too late")));
    readers[i].wait();
    EXPECT_EQ(values[i], 42);
  }
}

TEST(Deferred, FailsWithWhatItIsGivenOrThrowsOrIfItIsForgotten) {
  const Runtime runtime = make_runtime();
  const auto fails = [&](ErrorCode code, const char* why,
                         const std::function<void(Completion)>& start) {
    return throws(code, {why}, [&] { runtime.defer(start).wait(); });
  };
  EXPECT_TRUE(fails(ErrorCode::io, "given", [](const Completion& end) {
    end(std::make_exception_ptr(Error(ErrorCode::io, "given")));
  }));
  EXPECT_TRUE(fails(ErrorCode::io, "thrown",
                    [](const Completion&) { throw Error(ErrorCode::io, "thrown"); }));
  EXPECT_TRUE(fails(ErrorCode::failed, "dropped", [](const Completion&) {}));
}

}  // namespace
}  // namespace hoist
