// The rules at the top of hoist.h.
#include <algorithm>
#include <array>
#include <fstream>
#include <random>
#include <set>
#include <utility>

#include "host.hpp"

namespace hoist::c_host {
namespace {

template <class T, class... Options>
constexpr bool points_to_one_of = (std::is_same_v<T, const Options*> || ...);
/// The options of a model are not among them, since its defaults name none.
template <class T>
constexpr bool may_be_null =
    points_to_one_of<T, hoistrt_runtime_options, hoistrt_stream_options, hoistrt_buffer_options,
                     hoistrt_operation_options, hoistrt_lease_options>;

/// Tries a function with each pointer that it needs null in turn. Otherwise the arguments are good.
template <class... Parameters>
void expect_nulls_refused(hoistrt_status (*function)(Parameters...), const auto&... arguments) {
  hoistrt_message message{};
  for (std::size_t nulled = 0; nulled < sizeof...(Parameters); ++nulled) {
    std::size_t position = 0;
    bool is_pointer = false;
    const auto spoil = [&]<class T>(T& argument) {
      if (position++ != nulled || !std::is_pointer_v<T> || may_be_null<T>) return;
      argument = T{};
      is_pointer = true;
    };
    std::tuple<Parameters...> all(pass(arguments)..., &message);
    std::apply([&](auto&... each) { (spoil(each), ...); }, all);
    if (!is_pointer) continue;
    message = {};
    EXPECT_EQ(std::apply(function, all), HOISTRT_INVALID_ARGUMENT) << "argument " << nulled;
    if (nulled + 1 < sizeof...(Parameters)) {
      EXPECT_THAT(message.text, testing::HasSubstr("null")) << "argument " << nulled;
    }
  }
}

std::set<std::string> functions_with_a_status() {
  std::set<std::string> names;
  std::ifstream header(SOURCE_FOLDER "/core/include/hoist/hoist.h");
  const std::string opening = "HOISTRT_API hoistrt_status hoistrt_";
  for (std::string line; std::getline(header, line);) {
    if (line.starts_with(opening))
      names.insert(line.erase(line.find('(')).erase(0, opening.size()));
  }
  return names;
}

TEST_F(CApi, EveryNullArgumentIsAnError) {
  const auto model = get(hoistrt_model_load, runtime, model_options());
  const auto lease = lease_of(model, "h.0");
  const auto buffer = get(hoistrt_buffer_allocate, device, 16U, nullptr);
  const auto operation = get(hoistrt_operation_record, runtime, stream);
  const auto adapter = get(hoistrt_adapter_open, path.c_str());
  const hoistrt_view view = get(hoistrt_buffer_view, buffer);
  const hoistrt_native native = get(hoistrt_buffer_native, buffer);
  const hoistrt_region region{buffer.get(), nullptr, 0, 16};
  const hoistrt_function function{nullptr, [](void*, hoistrt_message*) { return 0; }, nullptr};

  std::set<std::string> tried;
#define TRY(name, ...)                                 \
  {                                                    \
    SCOPED_TRACE(*tried.insert(#name).first);          \
    expect_nulls_refused(hoistrt_##name, __VA_ARGS__); \
  }
#define TRY_GET(name, ...)                      \
  {                                             \
    auto result = blank_result(hoistrt_##name); \
    TRY(name, __VA_ARGS__, &result)             \
  }
  TRY_GET(runtime_create, blank<hoistrt_runtime_options>());
  TRY(plugin_add, runtime, PLUGIN_FOLDER "/libhoist-sim.so");
  TRY_GET(plugin_at, runtime, 0U);
  TRY_GET(device_find, runtime, "sim");
  TRY_GET(device_at, runtime, 0U);
  TRY_GET(device_describe, device);
  TRY_GET(device_memory, device);
  TRY(device_set_budget, device, UINT64_MAX);
  TRY_GET(device_reclaim, device, 0U);
  TRY_GET(stream_default, device);
  TRY_GET(stream_create, device, nullptr);
  TRY_GET(stream_import, device, native);
  TRY_GET(stream_native, stream);
  TRY(stream_run, stream, function);
  TRY(stream_keep, stream, buffer);
  TRY(stream_synchronize, stream);
  TRY_GET(buffer_allocate, device, 16U, nullptr);
  TRY_GET(buffer_import, device, native, 16U);
  TRY_GET(buffer_native, buffer);
  TRY_GET(buffer_view, buffer);
  TRY_GET(view_export, view);
  TRY_GET(operation_submit, runtime, function, plain);
  TRY_GET(operation_submit_to, runtime, device, function, plain);
  TRY_GET(operation_record, runtime, stream);
  TRY_GET(operation_copy, runtime, region, region, plain);
  TRY_GET(operation_copy_view, runtime, view, view, plain);
  TRY(operation_wait, operation, 0U);
  TRY_GET(operation_cancel, operation);
  TRY_GET(adapter_open, path.c_str());
  TRY_GET(model_load, runtime, model_options());
  TRY_GET(model_patch, model, patch_of(adapter.get()), 1U);
  TRY_GET(model_describe, model);
  TRY(model_unload, model);
  TRY_GET(lease_create, model, "h.0", stream, 0U, nullptr);
  TRY(lease_use_on, lease, stream);
  TRY_GET(weight_find, lease, "weight");
  TRY_GET(weight_at, lease, 0U);
  TRY_GET(policy_ask, runtime, device, blank<hoistrt_policy_question>());
#undef TRY_GET
#undef TRY
  EXPECT_EQ(tried, functions_with_a_status());
}

TEST_F(CApi, SoIsANullThatAStructNeeds) {
  const auto loading = [&](auto change) {
    hoistrt_model_options options = model_options();
    change(options);
    return attempt_get(hoistrt_model_load, runtime, options);
  };
  const auto nameless = blank<hoistrt_group>();
  const auto patch = blank<hoistrt_patch>();
  const hoistrt_operation* const none = nullptr;
  hoistrt_operation_options after_null = plain;
  after_null.after = &none;
  after_null.after_count = 1;
  const hoistrt_region nowhere{nullptr, nullptr, 0, 4};
  for (const Outcome& outcome : {
           loading([](auto& options) { options.path = nullptr; }),
           loading([](auto& options) { options.group_count = 1; }),
           loading([&](auto& options) { options.group_count = 1, options.groups = &nameless; }),
           loading([&](auto& options) { options.patch_count = 1, options.patches = &patch; }),
           attempt(hoistrt_stream_run, stream, hoistrt_function{}),
           attempt_get(hoistrt_operation_submit, runtime, function_of([] {}), after_null),
           attempt_get(hoistrt_operation_copy, runtime, nowhere, nowhere, plain),
       }) {
    EXPECT_TRUE(outcome.is(HOISTRT_INVALID_ARGUMENT, "is null"));
  }
}

TEST_F(CApi, AFailureNamesItsCauseAndLeavesANullHandle) {
  hoistrt_device* found = device.get();
  EXPECT_TRUE(
      attempt(hoistrt_device_find, runtime, "sim:7", &found).is(HOISTRT_NOT_FOUND, "sim:7"));
  EXPECT_EQ(found, nullptr);
  hoistrt_device_destroy(found);

  auto settings = blank<hoistrt_runtime_options>();
  settings.flags = HOISTRT_RUNTIME_ISOLATED;
  settings.config_text = "host.memroy = 1";
  EXPECT_TRUE(attempt_get(hoistrt_runtime_create, settings).is(HOISTRT_BAD_CONFIG, "memroy"));

  hoistrt_model_options options = model_options();
  options.memory = layer_bytes / 2;
  EXPECT_TRUE(attempt_get(hoistrt_model_load, runtime, options).is(HOISTRT_BUDGET_TOO_SMALL, "h."));
  testing_support::write_file(path, "not a checkpoint");
  EXPECT_TRUE(attempt_get(hoistrt_model_load, runtime, options).is(HOISTRT_BAD_FILE, path));
  EXPECT_TRUE(attempt(hoistrt_plugin_add, runtime, "").is(HOISTRT_INVALID_ARGUMENT, "is empty"));
  EXPECT_TRUE(attempt(hoistrt_plugin_add, runtime, path.c_str()).is(HOISTRT_BAD_FILE, path));
  EXPECT_TRUE(attempt_get(hoistrt_buffer_allocate, device, std::uint64_t{1} << 50, nullptr)
                  .is(HOISTRT_OUT_OF_MEMORY, "sim:0"));
  const hoistrt_native native{HOISTRT_NATIVE_CUDA_STREAM, nullptr, 0};
  EXPECT_TRUE(attempt_get(hoistrt_stream_import, device, native).is(HOISTRT_UNSUPPORTED, "sim:0"));
}

TEST_F(CApi, ALongMessageIsCutBetweenCharacters) {
  for (std::string text : {"", "x", "xx"}) {
    while (text.size() < 3000) text += "€";
    call(hoistrt_stream_run, stream, function_of([&] { throw std::runtime_error(text); }));
    const Outcome outcome = attempt(hoistrt_stream_synchronize, stream);
    EXPECT_EQ(outcome.status, HOISTRT_FAILED);
    EXPECT_THAT(outcome.text, testing::EndsWith("€..."));
    EXPECT_GT(outcome.text.size(), 2040U);
  }
}

TEST_F(CApi, AStructOfALaterVersionWorksUnlessItAsksForMore) {
  struct {
    hoistrt_model_options known;
    std::uint64_t later = 0;
  } options{model_options()};
  options.known.struct_size = sizeof options;
  const auto load = [&] { return attempt_get(hoistrt_model_load, runtime, options.known); };
  EXPECT_EQ(load().status, HOISTRT_OK);
  options.later = 1;
  EXPECT_TRUE(load().is(HOISTRT_UNSUPPORTED, "byte " + std::to_string(sizeof options.known)));
  options.known = model_options();
  options.known.flags = 1 << 20;
  EXPECT_TRUE(load().is(HOISTRT_UNSUPPORTED, "0x100000"));
  options.known.struct_size = 0;
  EXPECT_TRUE(load().is(HOISTRT_INVALID_ARGUMENT, "struct_size of 0"));

  struct {
    hoistrt_device_info known{};
    std::uint64_t later = 7;
  } info;
  EXPECT_TRUE(attempt(hoistrt_device_describe, device, &info.known)
                  .is(HOISTRT_INVALID_ARGUMENT, "struct_size of 0"));
  info.known.struct_size = sizeof info;
  call(hoistrt_device_describe, device, &info.known);
  EXPECT_STREQ(info.known.id, "sim:0");
  EXPECT_EQ(info.known.struct_size, sizeof info);
  EXPECT_EQ(info.later, 7U);
  EXPECT_EQ(hoistrt_version(), HOISTRT_ABI_MAJOR * 65536U + HOISTRT_ABI_MINOR);
}

TEST_F(CApi, AFlagOfALaterVersionIsRefusedInEveryStruct) {
  const auto model = get(hoistrt_model_load, runtime, model_options());
  const hoistrt_group group{sizeof group, 0x10, "empty", nullptr, 0};
  hoistrt_model_options grouped = model_options();
  grouped.groups = &group;
  grouped.group_count = 1;
  const auto flagged = [](auto options) { return options.flags = 0x10, options; };
  for (const Outcome& outcome : {
           attempt_get(hoistrt_stream_create, device, flagged(blank<hoistrt_stream_options>())),
           attempt_get(hoistrt_buffer_allocate, device, 16U,
                       flagged(blank<hoistrt_buffer_options>())),
           attempt_get(hoistrt_lease_create, model, "h.0", stream, 0U,
                       flagged(blank<hoistrt_lease_options>())),
           attempt_get(hoistrt_model_load, runtime, grouped),
       }) {
    EXPECT_TRUE(outcome.is(HOISTRT_UNSUPPORTED, "0x10"));
  }
}

TEST_F(CApi, TheElementsOfAnArrayLieTheirStructSizeApart) {
  struct Longer {
    hoistrt_group known;
    std::uint64_t later = 0;
  };
  const std::array tensors{"h.0.weight", "h.1.weight"};
  std::array groups{Longer{{sizeof(Longer), 0, "first", tensors.data(), 1}},
                    Longer{{sizeof(Longer), 0, "second", tensors.data() + 1, 1}}};
  hoistrt_model_options options = model_options();
  options.groups = &groups[0].known;
  options.group_count = groups.size();
  const auto model = get(hoistrt_model_load, runtime, options);
  const auto lease = lease_of(model, "second");
  EXPECT_STREQ(get(hoistrt_weight_at, lease, 0U).name, "h.1.weight");

  groups[1].later = 1;
  EXPECT_TRUE(attempt_get(hoistrt_model_load, runtime, options).is(HOISTRT_UNSUPPORTED, "groups"));
  groups[1].known.struct_size = sizeof(hoistrt_group);
  EXPECT_TRUE(attempt_get(hoistrt_model_load, runtime, options)
                  .is(HOISTRT_INVALID_ARGUMENT, "every element"));
}

TEST_F(CApi, ANameWithANulIsNeverCutShort) {
  using namespace std::string_literals;
  const std::string in_group = write("group.safetensors", {filled("a\0b.weight"s, 1)});
  const std::string in_weight = write("weight.safetensors", {filled("h.0.a\0b"s, 1)});
  hoistrt_model_options options = model_options();
  options.path = in_group.c_str();
  EXPECT_TRUE(
      attempt_get(hoistrt_model_load, runtime, options).is(HOISTRT_UNSUPPORTED, R"(a\x00b)"));
  options.path = in_weight.c_str();
  const auto lease = lease_of(get(hoistrt_model_load, runtime, options), "h.0");
  EXPECT_STREQ(get(hoistrt_weight_at, lease, 0U).name, R"(h.0.a\x00b)");
}

TEST_F(CApi, HandlesMayBeDestroyedInAnyOrderWithWorkUnderWay) {
  const std::string delta = write("delta.safetensors", {filled("h.1.weight", 1)});
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Floats values(side * side);
    const auto token = std::make_shared<int>();
    std::vector<std::shared_ptr<void>> handles;
    const auto kept = [&](auto handle) {
      auto* const raw = handle.get();
      handles.emplace_back(std::move(handle));
      return raw;
    };

    auto* const owner = kept(start());
    auto* const place = kept(get(hoistrt_device_find, owner, seed % 2 == 0 ? "sim" : "cpu"));
    auto* const queue = kept(get(hoistrt_stream_create, place, nullptr));
    hoistrt_model_options options = model_options();
    options.device = place;
    options.memory = layers / 2 * layer_bytes;
    auto* const model = kept(get(hoistrt_model_load, owner, options));
    const hoistrt_patch patch = patch_of(kept(get(hoistrt_adapter_open, delta.c_str())));
    auto* const clone = kept(get(hoistrt_model_patch, model, patch, 1U));
    auto* const lease =
        kept(get(hoistrt_lease_create, clone, "h.1", queue, HOISTRT_FOREVER, nullptr));
    const hoistrt_view weight = get(hoistrt_weight_find, lease, "weight").view;
    kept(export_view(weight));
    const auto* first = static_cast<const float*>(weight.tensor.data);
    call(hoistrt_stream_run, queue, function_of([first] { EXPECT_EQ(*first, 2); }, token));
    auto* const buffer = kept(get(hoistrt_buffer_allocate, place, layer_bytes, nullptr));
    kept(export_view(get(hoistrt_buffer_view, buffer)));
    const hoistrt_region region{buffer, nullptr, 0, layer_bytes};
    kept(get(hoistrt_operation_copy, owner, on_host(values), region, plain));
    kept(get(hoistrt_operation_submit_to, owner, place, function_of([] {}, token), plain));
    kept(get(hoistrt_operation_submit, owner, function_of([] {}, token), plain));
    kept(get(hoistrt_operation_record, owner, queue));

    std::ranges::shuffle(handles, std::mt19937(seed));
    for (std::shared_ptr<void>& handle : handles) handle.reset();
    EXPECT_EQ(token.use_count(), 1);
  }
}

TEST_F(CApi, HandlesThatOutliveTheirRuntimeKeepTheirMemoryAndGetNoMoreWeights) {
  hoistrt_model_options options = model_options();
  options.memory = layers / 2 * layer_bytes;
  const auto model = get(hoistrt_model_load, runtime, options);
  const auto lease = lease_of(model, "h.5");
  call(hoistrt_stream_synchronize, stream);
  runtime.reset();

  EXPECT_EQ(*static_cast<float*>(get(hoistrt_weight_at, lease, 0U).view.tensor.data), 5);
  EXPECT_STREQ(get(hoistrt_model_describe, model).groups[7], "h.7");
  const Outcome late =
      attempt_get(hoistrt_lease_create, model, "h.2", stream, HOISTRT_FOREVER, nullptr);
  EXPECT_TRUE(late.is(HOISTRT_CANCELLED, "runtime"));
}

TEST_F(CApi, NothingElseCrashesOrHangsOnceTheRuntimeIsGone) {
  const auto model = get(hoistrt_model_load, runtime, model_options());
  const auto lease = lease_of(model, "h.5");
  const auto further = get(hoistrt_stream_create, device, nullptr);
  const auto buffer = get(hoistrt_buffer_allocate, device, 16U, nullptr);
  const auto operation = get(hoistrt_operation_record, runtime, stream);
  const auto token = std::make_shared<int>();
  runtime.reset();
  for (const Outcome& outcome : {
           attempt_get(hoistrt_device_memory, device),
           attempt(hoistrt_device_set_budget, device, layer_bytes),
           attempt_get(hoistrt_device_reclaim, device, layer_bytes),
           attempt_get(hoistrt_stream_create, device, nullptr),
           attempt_get(hoistrt_buffer_allocate, device, 16U, nullptr),
           attempt(hoistrt_stream_run, stream, function_of([] {}, token)),
           attempt(hoistrt_stream_keep, stream, buffer),
           attempt(hoistrt_stream_synchronize, stream),
           attempt(hoistrt_operation_wait, operation, HOISTRT_FOREVER),
           attempt_get(hoistrt_operation_cancel, operation),
           attempt_get(hoistrt_model_patch, model, nullptr, 0U),
           attempt(hoistrt_model_unload, model),
           attempt(hoistrt_lease_use_on, lease, further),
       }) {
    EXPECT_EQ(outcome.text.empty(), outcome.status == HOISTRT_OK) << outcome.text;
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(CApi, AHandleOfAnotherRuntimeIsRefused) {
  const auto other = start();
  const auto model = get(hoistrt_model_load, runtime, model_options());
  const auto foreign = get(hoistrt_stream_default, get(hoistrt_device_find, other, "sim"));
  const auto buffer = get(hoistrt_buffer_allocate, device, 4U, nullptr);
  const auto operation = get(hoistrt_operation_record, runtime, stream);
  const hoistrt_operation* const earlier = operation.get();
  hoistrt_operation_options after_it = plain;
  after_it.after = &earlier;
  after_it.after_count = 1;
  const hoistrt_region region{buffer.get(), nullptr, 0, 4};
  Floats value(1);
  for (const Outcome& outcome : {
           attempt_get(hoistrt_model_load, other, model_options()),
           attempt_get(hoistrt_lease_create, model, "h.0", foreign, HOISTRT_FOREVER, nullptr),
           attempt(hoistrt_lease_use_on, lease_of(model, "h.0"), foreign),
           attempt_get(hoistrt_operation_submit, other, function_of([] {}), after_it),
           attempt_get(hoistrt_operation_copy, other, on_host(value), region, plain),
       }) {
    EXPECT_TRUE(outcome.is(HOISTRT_INVALID_ARGUMENT, "runtime"));
  }
}

}  // namespace
}  // namespace hoist::c_host
