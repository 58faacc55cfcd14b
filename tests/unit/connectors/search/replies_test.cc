#include "connectors/search/replies.h"

#include <gtest/gtest.h>

namespace millrace::search {
namespace {

TEST(SearchReplies, ReadsTheStatusOfEveryAction) {
  std::string body = R"({"errors":false,"items":[
      {"index":{"status":201}}, {"delete":{"status":404}}, {"update":{"status":404}},
      {"delete":{"status":404,"error":{"type":"index_not_found_exception","reason":"gone"}}},
      {"index":{"status":400,"error":{"type":"t","reason":"a\nb","caused_by":{"reason":"c."}}}}]})";
  const auto failures = read_bulk_reply(body, 5).value().failures;
  ASSERT_EQ(failures.size(), 3);
  EXPECT_EQ(failures[0].index, 2);
  EXPECT_EQ(failures[1].error.type, "index_not_found_exception");
  EXPECT_EQ(failures[2].status, 400);
  EXPECT_EQ(failures[2].error.text, "t: a b: c");
}

TEST(SearchReplies, ReadsOnlyWholeStamps) {
  std::string body = R"({"items":[{"create":{"_seq_no":0,"_primary_term":3,"status":201}},
      {"create":{"status":409}}, {"update":{"_seq_no":7,"status":200}},
      {"index":{"_seq_no":-2,"_primary_term":1,"status":200}}]})";
  const auto applied = read_bulk_reply(body, 4).value().applied;
  ASSERT_EQ(applied.size(), 3);
  EXPECT_TRUE(applied[0].created && applied[0].stamp.exists());
  EXPECT_EQ(applied[0].stamp.primary_term, 3);
  EXPECT_EQ(applied[1].index, 2);
  EXPECT_FALSE(applied[1].created || applied[1].stamp.exists() || applied[2].stamp.exists());
}

TEST(SearchReplies, TakesNoOtherAnswerForSuccess) {
  for (std::string body : {"", "ok", "[]", R"({"errors":false})", R"({"items":[]})",
                           R"({"items":[{}]})", R"({"items":[{"index":{}}]})",
                           R"({"items":[{"index":{"status":200}},{"index":{"status":200}}]})"}) {
    EXPECT_FALSE(read_bulk_reply(body, 1)) << body;
  }
}

TEST(SearchReplies, ABriefOneSaysNothingElse) {
  EXPECT_EQ(read_brief_reply(R"({"errors":false})"), false);
  EXPECT_EQ(read_brief_reply(R"({ "errors" : true })"), true);
  for (const char* body : {"", "ok", "{}", "false", R"({"errors":0})", R"({"ok":false})",
                           R"({"errors":false,"items":[]})"}) {
    EXPECT_EQ(read_brief_reply(body), std::nullopt) << body;
  }
}

TEST(SearchReplies, KeepsOtherFieldsAsWritten) {
  const std::vector<std::string> columns = {"ours"};
  std::string body = R"({"docs":[{"_id":"1","found":false},
      {"_seq_no":4,"_primary_term":2,"found":true,"_source":{"\u006furs":1,"a\"":{"b":[1E+400]},
       "c":123456789012345678901234567890,"d":"x\n"}}]})";
  const auto documents = read_stored_documents(body, 2, columns).value();
  EXPECT_FALSE(documents[0].found);
  EXPECT_EQ(documents[1].stamp.sequence_number, 4);
  EXPECT_EQ(documents[1].stamp.primary_term, 2);
  EXPECT_EQ(documents[1].other_fields,
            R"(,"a\"":{"b":[1E+400]},"c":123456789012345678901234567890,"d":"x\n")");

  for (std::string unusable : {R"({"docs":[{"error":{}}]})", R"({"docs":[{"found":true}]})"}) {
    EXPECT_FALSE(read_stored_documents(unusable, 1, columns)) << unusable;
  }
}

}  // namespace
}  // namespace millrace::search
