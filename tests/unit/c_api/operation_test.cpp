// Operations, copies and views.
#include <array>
#include <cstring>
#include <future>
#include <thread>

#include "host.hpp"

namespace hoist::c_host {
namespace {

hoistrt_operation_options after(const hoistrt_operation* const& earlier) {
  hoistrt_operation_options options = plain;
  options.after = &earlier;
  options.after_count = 1;
  return options;
}

hoistrt_view floats_on_host(Floats& values, const std::vector<std::int64_t>& shape) {
  const auto ndim = static_cast<std::int32_t>(shape.size());
  return {nullptr,
          {values.data(), HOISTRT_DL_CPU, 0, ndim, HOISTRT_DL_FLOAT, 32, 1, shape.data(), {}, 0}};
}

TEST_F(CApi, WhatOperationsReadAndWritePutsThemInOrder) {
  const auto buffer = get(hoistrt_buffer_allocate, device, 64U, nullptr);
  const auto other =
      get(hoistrt_buffer_allocate, get(hoistrt_device_find, runtime, "sim:1"), 12U, nullptr);
  const hoistrt_region here{buffer.get(), nullptr, 16, 12};
  const hoistrt_region there{other.get(), nullptr, 0, 12};
  Floats values{1, 2, 3};
  Floats result(4);
  float* const first = static_cast<float*>(get(hoistrt_buffer_native, buffer).value) + 4;
  hoistrt_operation_options in_place = plain;
  in_place.reads = in_place.writes = &here;
  in_place.read_count = in_place.write_count = 1;
  const auto issue = [&] {
    call(hoistrt_stream_run, stream, function_of([first] { first[1] *= 10; }));
  };

  get(hoistrt_operation_copy, runtime, on_host(values), here, plain);
  get(hoistrt_operation_submit_to, runtime, device, function_of(issue), in_place);
  get(hoistrt_operation_copy, runtime, here, there, plain);
  const hoistrt_region tail{nullptr, result.data(), 4, 12};
  finish(get(hoistrt_operation_copy, runtime, there, tail, plain));
  EXPECT_EQ(result, (Floats{0, 1, 20, 3}));
}

TEST_F(CApi, TheHighestPriorityGoesFirst) {
  const auto manual = start("scheduler.manual = true");
  std::vector<int> order;
  std::vector<Owned<hoistrt_operation>> operations;
  hoistrt_operation_options options = plain;
  for (const int priority : {-128, 0, 127}) {
    options.priority = priority;
    const auto work = function_of([&order, priority] { order.push_back(priority); });
    operations.push_back(get(hoistrt_operation_submit, manual, work, options));
  }
  finish(operations.front());
  EXPECT_EQ(order, (std::vector{127, 0, -128}));
  options.priority = 128;
  EXPECT_TRUE(attempt_get(hoistrt_operation_submit, manual, function_of([] {}), options)
                  .is(HOISTRT_INVALID_ARGUMENT, "-128 to 127"));
}

TEST_F(CApi, AWaitTimesOutAndWhatIsCancelledIsReleasedUnrun) {
  std::promise<void> gate;
  const auto wait = [opened = gate.get_future().share()] { opened.wait(); };
  call(hoistrt_stream_run, stream, function_of(wait));
  const auto first = get(hoistrt_operation_record, runtime, stream);
  const auto token = std::make_shared<int>();
  const auto second = get(hoistrt_operation_submit, runtime, function_of([] { FAIL(); }, token),
                          after(first.get()));

  EXPECT_TRUE(attempt(hoistrt_operation_wait, second, 0U).is(HOISTRT_TIMED_OUT, "not ended"));
  EXPECT_EQ(get(hoistrt_operation_cancel, second), 1U);
  gate.set_value();
  EXPECT_EQ(attempt(hoistrt_operation_wait, second, HOISTRT_FOREVER).status, HOISTRT_CANCELLED);
  EXPECT_EQ(token.use_count(), 1);
  EXPECT_EQ(attempt(hoistrt_operation_wait, first, HOISTRT_FOREVER - 1).status, HOISTRT_OK);
  EXPECT_EQ(get(hoistrt_operation_cancel, first), 0U);
}

TEST_F(CApi, AFunctionThatIsRefusedIsReleased) {
  const auto token = std::make_shared<int>();
  const hoistrt_function work = function_of([] { FAIL(); }, token);
  EXPECT_EQ(hoistrt_operation_submit(nullptr, &work, nullptr, nullptr, nullptr),
            HOISTRT_INVALID_ARGUMENT);
  EXPECT_TRUE(
      attempt_get(hoistrt_operation_submit_to, start(), device, function_of([] {}, token), plain)
          .is(HOISTRT_INVALID_ARGUMENT, "another runtime"));
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(CApi, TheFailureOfAFunctionReachesWhatDependsOnIt) {
  const auto outcome_of = [&](hoistrt_status status, const char* text) {
    Outcome planned{status, text};
    const auto body = [](void* context, hoistrt_message* message) {
      std::strcpy(message->text, static_cast<Outcome*>(context)->text.c_str());
      return static_cast<Outcome*>(context)->status;
    };
    const auto first =
        get(hoistrt_operation_submit, runtime, hoistrt_function{&planned, body, nullptr}, plain);
    const auto second =
        get(hoistrt_operation_submit, runtime, function_of([] { FAIL(); }), after(first.get()));
    return attempt(hoistrt_operation_wait, second, HOISTRT_FOREVER);
  };
  for (hoistrt_status status = HOISTRT_FAILED; status <= HOISTRT_CANCELLED; ++status) {
    EXPECT_TRUE(outcome_of(status, "{} of 100%s").is(status, "{} of 100%s"));
  }
  EXPECT_TRUE(outcome_of(HOISTRT_TIMED_OUT, "late").is(HOISTRT_FAILED, "late"));
  EXPECT_TRUE(outcome_of(-5, "").is(HOISTRT_FAILED, "status -5"));
}

TEST_F(CApi, ACopyBetweenViewsTransposesAndCasts) {
  Floats values{1, 2, 3, -1, -2, 0.5};
  const std::vector<std::int64_t> shape{2, 3};
  const std::array<std::int64_t, 2> column_major{1, 2};
  const auto buffer = get(hoistrt_buffer_allocate, device, 16U, nullptr);
  hoistrt_view to = get(hoistrt_buffer_view, buffer);
  EXPECT_EQ(to.tensor.shape[0], 16);
  to.tensor.ndim = 2;
  to.tensor.shape = shape.data();
  to.tensor.strides = column_major.data();
  to.tensor.dtype_code = HOISTRT_DL_FLOAT;
  to.tensor.dtype_bits = 16;
  to.tensor.byte_offset += 4;
  finish(get(hoistrt_operation_copy_view, runtime, floats_on_host(values, shape), to, plain));

  const auto exported = export_view(to);
  EXPECT_EQ(exported->flags, 0U);
  EXPECT_EQ(exported->tensor.strides[1], 2);
  EXPECT_EQ(exported->tensor.data, static_cast<char*>(to.tensor.data) + 4);
  const auto* halves = static_cast<const std::uint16_t*>(exported->tensor.data);
  EXPECT_THAT(std::vector(halves, halves + 6),
              testing::ElementsAre(0x3c00, 0xbc00, 0x4000, 0xc000, 0x4200, 0x3800));
}

TEST_F(CApi, ARegionOrViewThatMakesNoSenseIsRefused) {
  Floats values(4);
  const std::vector<std::int64_t> shape{4};
  const std::int64_t backwards = -1;
  const auto buffer = get(hoistrt_buffer_allocate, device, 16U, nullptr);
  const auto converting = [&](auto change) {
    hoistrt_view to = floats_on_host(values, shape);
    to.buffer = buffer.get();
    to.tensor.data = get(hoistrt_buffer_native, buffer).value;
    change(to, to.tensor);
    return attempt_get(hoistrt_operation_copy_view, runtime, floats_on_host(values, shape), to,
                       plain);
  };
  const auto copying = [&](const hoistrt_region& to) {
    return attempt_get(hoistrt_operation_copy, runtime, on_host(values), to, plain);
  };
  const std::vector<std::pair<Outcome, std::string>> cases{
      {converting([](auto&, auto& tensor) { tensor.byte_offset = 4; }), "runs past"},
      {converting([&](auto&, auto& tensor) { tensor.data = values.data(); }), "within its buffer"},
      {converting([](auto&, auto& tensor) { tensor.ndim = -1; }), "ndim is -1"},
      {converting([](auto&, auto& tensor) { tensor.shape = nullptr; }), "shape is null"},
      {converting([&](auto&, auto& tensor) { tensor.strides = &backwards; }), "strides has -1"},
      {converting([](auto& to, auto& tensor) { to.buffer = {}, tensor.data = {}; }), "is null"},
      {converting([](auto& to, auto& tensor) { to.buffer = {}, tensor.device_type = 2; }), "needs"},
      {copying({buffer.get(), nullptr, 0, 12}), "16 bytes into 12"},
      {copying({buffer.get(), nullptr, 4, 16}), "run past"},
      {copying({buffer.get(), values.data(), 0, 16}), "not both"},
  };
  for (const auto& [outcome, words] : cases) {
    EXPECT_TRUE(outcome.is(HOISTRT_INVALID_ARGUMENT, words));
  }
  EXPECT_TRUE(converting([](auto&, auto& tensor) {
                tensor.dtype_lanes = 4;
              }).is(HOISTRT_UNSUPPORTED, "4 lanes"));
  const auto empty = get(hoistrt_buffer_allocate, device, 0U, nullptr);
  finish(get(hoistrt_operation_copy, runtime, hoistrt_region{},
             hoistrt_region{empty.get(), nullptr, 0, 0}, plain));
}

TEST_F(CApi, ABufferThatAStreamKeepsIsNotHandedOutAgain) {
  std::promise<void> gate;
  auto buffer = get(hoistrt_buffer_allocate, device, 256U, nullptr);
  const void* const address = get(hoistrt_buffer_native, buffer).value;
  const auto wait = [opened = gate.get_future().share()] { opened.wait(); };
  call(hoistrt_stream_run, stream, function_of(wait));
  call(hoistrt_stream_keep, stream, buffer);
  buffer.reset();
  buffer = get(hoistrt_buffer_allocate, device, 256U, nullptr);
  EXPECT_NE(get(hoistrt_buffer_native, buffer).value, address);
  gate.set_value();
}

TEST_F(CApi, ABufferOfAStreamIsNotReusedElsewhereBeforeItsWorkHasFinished) {
  const auto own = get(hoistrt_stream_create, device, nullptr);
  auto options = blank<hoistrt_buffer_options>();
  options.stream = own.get();
  auto buffer = get(hoistrt_buffer_allocate, device, 256U, options);
  const void* const address = get(hoistrt_buffer_native, buffer).value;
  std::promise<void> gate;
  call(hoistrt_stream_run, own,
       function_of([opened = gate.get_future().share()] { opened.wait(); }));
  buffer.reset();

  const auto elsewhere = get(hoistrt_buffer_allocate, device, 256U, nullptr);
  EXPECT_NE(get(hoistrt_buffer_native, elsewhere).value, address);
  gate.set_value();
  call(hoistrt_stream_synchronize, own);
}

TEST_F(CApi, AFunctionOrItsReleaseMayDestroyTheRuntime) {
  for (const std::string place : {"run", "issue", "kernel", "release", "cancel"}) {
    SCOPED_TRACE(place);
    auto* const ending = new std::promise<void>;
    const std::future<void> ended = ending->get_future();
    hoistrt_runtime_options options{};
    options.on_destroyed_context = ending;
    options.on_destroyed = [](void* context) {
      std::unique_ptr<std::promise<void>>(static_cast<std::promise<void>*>(context))->set_value();
    };
    auto doomed = start("", options);
    const auto sim = get(hoistrt_device_find, doomed, "sim");
    const auto queue = get(hoistrt_stream_default, sim);
    std::promise<void> gate;
    const auto wait = [opened = gate.get_future().share()] { opened.wait(); };
    const auto destroy = [&, wait] {
      wait();
      doomed.reset();
    };
    const auto on_release = [&] {
      return std::shared_ptr<void>(nullptr, [&](void*) { doomed.reset(); });
    };

    Owned<hoistrt_operation> operation;
    if (place == "kernel") {
      call(hoistrt_stream_run, queue, function_of(destroy));
    } else if (place == "issue") {
      operation = get(hoistrt_operation_submit_to, doomed, sim, function_of(destroy), plain);
    } else if (place == "cancel") {
      operation = get(hoistrt_operation_submit, doomed, function_of(wait), plain);
      const auto next = get(hoistrt_operation_submit, doomed, function_of([] {}, on_release()),
                            after(operation.get()));
      EXPECT_EQ(get(hoistrt_operation_cancel, next), 1U);
    } else {
      const auto work = place == "run" ? function_of(destroy) : function_of(wait, on_release());
      operation = get(hoistrt_operation_submit, doomed, work, plain);
    }
    gate.set_value();

    ended.wait();
    EXPECT_TRUE(
        attempt_get(hoistrt_stream_create, sim, nullptr).is(HOISTRT_CANCELLED, "destroyed"));
    call(hoistrt_stream_synchronize, queue);
    if (operation) attempt(hoistrt_operation_wait, operation, HOISTRT_FOREVER);
    EXPECT_EQ(doomed, nullptr);
  }
}

}  // namespace
}  // namespace hoist::c_host
