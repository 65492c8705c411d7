#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>

#include "fixture.hpp"
#include "hoist/asio.hpp"

namespace hoist::testing_support {
namespace {

namespace asio = boost::asio;

TEST(Completion, ACallbackIsToldEveryOutcomeOnce) {
  std::optional<Runtime> runtime = make_runtime();
  std::string told;
  const auto tell = [&](const std::exception_ptr& error) {
    try {
      if (error) std::rethrow_exception(error);
      told += "done;";
    } catch (const std::exception& caught) {
      told += std::string(caught.what()) + ";";
    }
  };
  const Operation done = runtime->submit(do_nothing);
  done.then(tell).wait();
  runtime->submit(throw_mine).then(tell).wait();
  EXPECT_THROW(done.then([](const std::exception_ptr&) { throw_mine(); }).wait(),
               std::domain_error);
  runtime->host_queue().pause();
  runtime->submit(do_nothing).then(tell);
  runtime.reset();
  done.then(tell).wait();
  EXPECT_EQ(told, "done;mine;the runtime has been destroyed;done;");
}

asio::awaitable<std::string> await_two(Operation good, Operation bad) {
  co_await async_wait(good, asio::use_awaitable);
  try {
    co_await async_wait(bad, asio::use_awaitable);
  } catch (const std::domain_error& error) {
    co_return error.what();
  }
  co_return "nothing was thrown";
}

TEST(Completion, AnOperationCanBeAwaitedInACoroutineOrAsAFuture) {
  const Runtime runtime = make_runtime({"backends.sim.jitter=1ms"});
  const Operation good =
      runtime.submit(runtime.device("sim"), [](const Stream& stream) { stream.run(do_nothing); });
  const Operation bad = runtime.submit(throw_mine, {.after = {good}});
  asio::io_context context;
  auto caught = asio::co_spawn(context, await_two(good, bad), asio::use_future);
  context.run();
  EXPECT_EQ(caught.get(), "mine");
  EXPECT_NO_THROW(async_wait(good, asio::use_future).get());
  EXPECT_THROW(async_wait(bad, asio::use_future).get(), std::domain_error);
}

TEST(Completion, AHandlerRunsOnItsOwnExecutorAndCancellingItsWaitCancelsTheOperation) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  runtime.queue(sim).pause();
  const Operation held = runtime.submit(sim, issue_nothing);
  asio::io_context context;
  asio::cancellation_signal signal;
  std::thread::id thread;
  auto handler = [&, move_only = std::make_unique<int>()](const std::exception_ptr& error) {
    if (error) thread = std::this_thread::get_id();
  };
  async_wait(held, asio::bind_cancellation_slot(signal.slot(),
                                                asio::bind_executor(context, std::move(handler))));
  signal.emit(asio::cancellation_type::terminal);
  context.run();
  EXPECT_EQ(thread, std::this_thread::get_id());
  EXPECT_EQ(held.state(), OperationState::cancelled);
}

TEST(Completion, AnOperationCannotWaitForItself) {
  const Runtime runtime = make_runtime({"scheduler.manual=true"});
  std::optional<Operation> self;
  self = runtime.submit([&] { self->wait(); });
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"itself"}, [&] { self->wait(); }));
}

TEST(Completion, AnEmptyFunctionIsRefused) {
  const Runtime runtime = make_runtime();
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"empty"}, [&] { runtime.submit(nullptr); }));
}

TEST(Completion, WhatAQueuedHostFunctionThrowsFailsItsOperationAlone) {
  const Runtime runtime = make_runtime();
  const Device sim = runtime.device("sim");
  const Operation failing = runtime.submit(sim, [](const Stream& on) { on.run(throw_mine); });
  const Operation dependent = runtime.submit(sim, issue_nothing, {.after = {failing}});
  const Operation other = runtime.submit(sim, issue_nothing);
  EXPECT_THROW(failing.wait(), std::domain_error);
  EXPECT_THROW(dependent.wait(), std::domain_error);
  EXPECT_NO_THROW(other.wait());
  EXPECT_NO_THROW(sim.stream().synchronize());
}

TEST(Completion, CancellingDestroysNoOtherOperationsCapturesOnTheCallersThread) {
  const Runtime runtime = make_runtime({"host.threads=1"});
  Gate gate;
  const Operation first = runtime.submit(do_nothing, {.after = {hold_host(runtime, gate)}});
  std::optional<std::thread::id> destroyer;
  std::shared_ptr<void> witness(nullptr, [&](void*) { destroyer = std::this_thread::get_id(); });
  const Operation second = runtime.submit([kept = std::move(witness)] {}, {.after = {first}});
  first.cancel();
  EXPECT_THROW(second.wait(), Error);
  ASSERT_TRUE(destroyer);
  EXPECT_NE(destroyer, std::this_thread::get_id());
}

TEST(Completion, EveryOperationEndsWhenAMarkFailsOrALeadingDeviceIsLost) {
  for (const char* status : {"error", "device_lost"}) {
    for (const char* hook : {"mark:1", "mark:2", "mark:3", "follow:1", "call:2"}) {
      const Runtime runtime = make_runtime({"backends.sim.devices=2", "backends.sim.jitter=200us",
                                            std::string("backends.sim.fail_at=") + hook,
                                            std::string("backends.sim.fail_with=") + status});
      const std::vector devices{runtime.device("sim:0"), runtime.device("sim:1")};
      Gate gate;
      std::vector chain{hold_host(runtime, gate)};
      for (std::size_t i = 0; i < 8; ++i) {
        chain.push_back(runtime.submit(devices[i % 2], [](const Stream& on) { on.run(do_nothing); },
                                       {.after = {chain.back()}}));
      }
      gate.open();
      EXPECT_THROW(chain.back().wait(), Error) << hook << ' ' << status;
      for (const Device& device : devices) {
        runtime.record(device.stream()).then([](const std::exception_ptr&) {}).wait();
      }
    }
  }
}

TEST(Fork, AnInheritedRuntimeRefusesEveryUseAndCanBeLetGo) {
  std::optional<Runtime> runtime = make_runtime();
  std::optional<Device> sim = runtime->device("sim");
  std::optional<Stream> stream = sim->stream();
  Buffer buffer = sim->allocate(kib);
  Gate gate;
  std::optional<Operation> pending = hold_device(*runtime, *sim, gate);

  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    Bytes bytes(kib);
    const std::vector<std::function<void()>> uses{[&] { runtime->submit(do_nothing); },
                                                  [&] { runtime->copy(buffer, std::span(bytes)); },
                                                  [&] { std::ignore = runtime->device("cpu"); },
                                                  [&] { std::ignore = sim->allocate(kib); },
                                                  [&] { stream->run(do_nothing); },
                                                  [&] { stream->synchronize(); },
                                                  [&] { pending->wait(); }};
    int refused = 0;
    for (const auto& use : uses)
      refused += throws(ErrorCode::invalid_argument, {"fork"}, use) ? 1 : 0;
    runtime.reset();
    pending.reset();
    stream.reset();
    sim.reset();
    buffer = {};
    _exit(refused);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFEXITED(status));
  EXPECT_EQ(WEXITSTATUS(status), 7);
  gate.open();
  pending->wait();
}

}  // namespace
}  // namespace hoist::testing_support
