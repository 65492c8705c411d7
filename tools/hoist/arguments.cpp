// The only file that includes CLI11.
#include "arguments.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <charconv>
#include <chrono>
#include <functional>

#include "commands.hpp"
#include "hoist/error.hpp"

namespace hoist::cli {
namespace {

[[noreturn]] void refuse(const std::string& why) { throw Error(ErrorCode::invalid_argument, why); }

/// CLI11's own conversions read "010" as octal, "" as zero, and let "nan" through a range.
template <class Number>
Number parse_number(const std::string& text, Number least, Number most) {
  Number number{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  const bool in_range = number >= least && number <= most;
  if (error != std::errc{} || end != last || !in_range) {
    refuse(fmt::format("\"{}\" is not a {}number from {} to {}", text,
                       std::is_integral_v<Number> ? "whole " : "", least, most));
  }
  return number;
}

DType parse_float_dtype(const std::string& text) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    if (CLI::detail::to_lower(text) == name_of(dtype)) return dtype;
  }
  refuse(fmt::format("\"{}\" is not one of f32, f16 and bf16", text));
}

/// An option that takes one value each time it is given. Errors from `take` gain its name.
CLI::Option* add_option(CLI::App& app, const std::string& name, const std::string& value_name,
                        const std::string& description,
                        const std::function<void(const std::string&)>& take) {
  const auto take_all = [name, take](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) take(value);
    } catch (const Error& error) {
      refuse(fmt::format("{}: {}", name, error.what()));
    }
    return true;
  };
  return app.add_option(name, take_all, description)->type_name(value_name)->take_all();
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "hoist " HOIST_VERSION, "Print the version and exit");
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n"
        "  hoist devices\n"
        "  hoist plan model.safetensors --memory 2GiB --compute-ms 40\n"
        "  hoist run model.safetensors --device cpu --memory 256MiB --verify\n\n"
        "Exit status: 0 success, 1 failure while running, 2 bad usage, config or input file.");
    add_devices();
    add_inspect();
    add_plan();
    add_run();
    add_route();
    add_convert();
    add_conform();
  }

  Arguments parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForVersion& version) {
      return just_print(fmt::format("{}\n", version.what()));
    } catch (const CLI::CallForHelp&) {
      return just_print(app_.help());
    } catch (const CLI::ExtrasError&) {
      // CLI11 lists them backwards, and the first is the one that went wrong.
      refuse_usage(fmt::format("\"{}\" is not expected here", app_.remaining(true).at(0)));
    } catch (const CLI::ParseError& error) {
      refuse_usage(error.what());
    }
    if (arguments_.command == nullptr)
      refuse_usage("name a command: devices, inspect, plan, run, route, convert or conform");
    return arguments_;
  }

 private:
  static Arguments just_print(std::string text) {
    Arguments arguments;
    arguments.help = std::move(text);
    return arguments;
  }

  [[noreturn]] void refuse_usage(std::string_view why) const {
    const auto chosen = app_.get_subcommands();
    refuse(fmt::format("{}; see `hoist {}--help`", why,
                       chosen.empty() ? "" : chosen[0]->get_name() + ' '));
  }

  void add_devices() {
    add_shared(add_command("devices", devices, "List the devices, best first, and the plugins"));
  }

  void add_inspect() {
    CLI::App& app = add_command("inspect", inspect, "List the tensors of a checkpoint");
    add_model(app);
    app.add_flag("--checksum", arguments_.checksum, "Read every tensor and give its CRC-32");
    add_shared(app);
  }

  void add_plan() {
    CLI::App& app = add_command("plan", plan, "Show which layers would stay on the device");
    add_placement(app);
    add_shared(app);
  }

  void add_run() {
    CLI::App& app = add_command("run", run, "Rehearse a model: lease every layer, pass after pass");
    add_placement(app);
    add_option(app, "--passes", "N", "How many passes (default: 3)", [this](const auto& text) {
      arguments_.passes = parse_number(text, 1U, 1'000'000U);
    });
    add_option(app, "--patch", "FILE[:STRENGTH]", "Apply a LoRA or a delta; repeatable",
               [this](const std::string& text) {
                 if (text.empty()) refuse("the name is empty");
                 arguments_.patches.push_back(text);
               });
    app.add_flag("--verify", arguments_.verify,
                 "Read the weights back in the last pass and compare them with the file");
    add_shared(app);
  }

  void add_route() {
    CLI::App& app =
        add_command("route", route, "Explain how a copy would go, and how long it takes");
    RouteArguments& asked = arguments_.route;
    for (const char* end : {"FROM", "TO"}) {
      add_option(app, end, "", "A device, or host, pinned or file", [&asked](const auto& text) {
        if (asked.ends.size() == 2) refuse("a route has only two ends");
        asked.ends.push_back(text);
      })->required();
    }
    add_option(app, "--size", "SIZE", "Of the source, such as 256MiB", [&asked](const auto& text) {
      asked.bytes = parse_size(text);
    })->required();
    add_option(app, "--from-dtype", "TYPE", "What the source holds (default: as the target)",
               [&asked](const auto& text) { asked.from_dtype = parse_dtype(text); });
    add_option(app, "--to-dtype", "TYPE", "What the target holds (default: as the source)",
               [&asked](const auto& text) { asked.to_dtype = parse_dtype(text); });
    app.add_flag("--measure", asked.measure, "Make such a copy too, and time it");
    add_shared(app);
  }

  void add_convert() {
    CLI::App& app = add_command("convert", convert, "Write a model in another dtype or layout");
    const auto once = [](std::string& value) {
      return [&value](const std::string& text) {
        if (!value.empty()) refuse("give one, not several");
        if (text.empty()) refuse("the name is empty");
        value = text;
      };
    };
    add_model(app);
    add_option(app, "OUT", "", "The safetensors file to write", once(arguments_.out))->required();
    add_option(app, "--to", "DTYPE_OR_LAYOUT",
               "f32, f16, bf16, f8_e4m3fn or f8_e5m2; or, with scales, float8_e4m3fn, float8_e5m2, "
               "int8_tensorwise, mxfp8, nvfp4, q8_0 or q4_0",
               once(arguments_.target))
        ->required();
    add_option(app, "--keep", "PATTERN",
               "Leave weights such as \"*embed*\" as they are (repeatable)",
               [this](const auto& text) { arguments_.kept.push_back(text); });
    add_shared(app);
  }

  void add_conform() {
    CLI::App& app = add_command("conform", conform, "Check a plugin against the rules of plugin.h");
    add_option(app, "PLUGIN_FILE", "", "Such as build/libhoist-mine.so", [this](const auto& text) {
      if (!arguments_.plugin.empty()) refuse("give one file, not several");
      if (text.empty()) refuse("the name is empty");
      arguments_.plugin = text;
    })->required();
    const auto hand_on = [&](const std::string& name, const char* value, const char* description) {
      add_option(app, name, value, description, [this, name](const auto& text) {
        arguments_.suite_flags.push_back(fmt::format("{}={}", name, text));
      });
    };
    hand_on("--option", "KEY=VALUE",
            "An option for the plugin, as in [backends.NAME] (repeatable)");
    hand_on("--device", "INDEX", "Check only this device (default: all)");
    hand_on("--case", "START", "Run only the cases whose names begin so");
    hand_on("--timeout", "SECONDS", "For each case (default: 60)");
    add_shared(app);
  }

  CLI::App& add_command(const std::string& name, Command command, const std::string& description) {
    return *app_.add_subcommand(name, description)
                ->group("Commands")
                ->footer("")
                ->callback([this, command] { arguments_.command = command; });
  }

  void add_model(CLI::App& app) {
    add_option(app, "MODEL", "", "A safetensors or GGUF file, a shard index, or a model's folder",
               [this](const auto& text) {
                 if (!arguments_.model.empty()) refuse("give one model, not several");
                 if (text.empty()) refuse("the name is empty");
                 arguments_.model = text;
               })
        ->required();
  }

  void add_placement(CLI::App& app) {
    add_model(app);
    add_option(app, "--device", "ID", "Such as cpu or cuda:1 (default: the best one)",
               [this](const auto& text) {
                 if (arguments_.device) refuse("a model runs on one device; give only one");
                 arguments_.device = text;
               });
    add_option(app, "--memory", "SIZE", "The budget on the device: 256MiB, 1.5GB, or 75% of it",
               [this](const auto& text) {
                 parse_size(text, gib);  // any total will do to check the spelling
                 arguments_.memory = text;
               });
    add_option(app, "--dtype", "TYPE", "Cast floating-point tensors to f32, f16 or bf16",
               [this](const auto& text) { arguments_.dtype = parse_float_dtype(text); });
    add_option(app, "--compute-ms", "X", "The time that the kernels of one pass take",
               [this](const auto& text) {
                 constexpr double day = 86'400'000;
                 arguments_.compute_time = Seconds(parse_number(text, 0.0, day) / 1000);
               });
  }

  void add_shared(CLI::App& app) {
    add_option(app, "--config", "FILE", "Read settings from this TOML file",
               [this](const auto& text) {
                 if (arguments_.config) refuse("give one file, not several");
                 if (text.empty()) refuse("the name is empty");
                 arguments_.config = text;
               });
    add_option(app, "--set", "KEY=VALUE", "Override a setting, as in host.threads=4 (repeatable)",
               [this](const auto& text) { arguments_.settings.push_back(text); });
    app.add_flag("--json", arguments_.json, "Print one JSON document instead of tables");
  }

  CLI::App app_{"Hoist runs models that are larger than the device.", "hoist"};
  Arguments arguments_;
};

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) { return Parser().parse(argc, argv); }

}  // namespace hoist::cli
