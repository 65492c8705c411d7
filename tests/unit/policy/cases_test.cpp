// Every row of the tables in cases/, which hold what other applications answer.
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "hoist/policy.hpp"

namespace hoist {
namespace {

/// By column, and the whole under "line".
using CaseRow = std::map<std::string, std::string, std::less<>>;

std::vector<CaseRow> rows_of(const std::string& name) {
  std::ifstream file(SOURCE_FOLDER "/tests/unit/policy/cases/" + name);
  std::string header;
  std::getline(file, header);
  const auto columns = split(trim(header), ",");
  std::vector<CaseRow> rows;
  for (std::string line; std::getline(file, line);) {
    CaseRow& row = rows.emplace_back(CaseRow{{"line", line}});
    const auto cells = split(trim(line), ",");
    for (std::size_t i = 0; i < columns.size(); ++i) row.emplace(columns[i], cells.at(i));
  }
  return rows;
}

TEST(PolicyCases, EveryRowOfDTypesHolds) {
  const std::vector<CaseRow> rows = rows_of("dtypes.csv");
  ASSERT_EQ(rows.size(), 57);
  for (const CaseRow& row : rows) {
    SCOPED_TRACE(row.at("line"));
    const DTypeChoice choice = Policy().dtypes(
        {row.at("backend"), row.at("name"), row.at("arch"), std::stoull(row.at("free_bytes"))},
        {.parameters = std::stoull(row.at("params"))});
    EXPECT_EQ(name_of(choice.weight_dtype), row.at("weight_dtype"));
    EXPECT_EQ(name_of(choice.compute_dtype), row.at("compute_dtype"));
    EXPECT_EQ(name_of(choice.decoder_dtype), row.at("decoder_dtype"));
    EXPECT_EQ(choice.fp8_compute, row.at("fp8_compute") == "true");
    EXPECT_FALSE(choice.reasons.empty());
  }
}

TEST(PolicyCases, EveryRowOfExecutionHolds) {
  const std::vector<CaseRow> rows = rows_of("execution.csv");
  ASSERT_EQ(rows.size(), 96);
  for (const CaseRow& row : rows) {
    SCOPED_TRACE(row.at("line"));
    const ExecutionChoice choice =
        Policy().execution({.backend = row.at("backend"),
                            .family = row.at("family"),
                            .autocast = row.at("request") == "autocast",
                            .native_fp16 = row.at("request") == "native_fp16",
                            .compile = row.at("compile") == "true",
                            .framework_version = row.at("framework_version")});
    EXPECT_EQ(name_of(choice.precision), row.at("precision"));
    EXPECT_EQ(choice.compiled, row.at("compiled") == "true");
    EXPECT_EQ(choice.warnings.size(), std::stoul(row.at("warnings")));
    EXPECT_FALSE(choice.graph_capture);
    EXPECT_FALSE(choice.reasons.empty());
  }
}

}  // namespace
}  // namespace hoist
