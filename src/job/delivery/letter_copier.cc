#include "job/delivery/letter_copier.h"

#include "base/log.h"
#include "connectors/registry.h"
#include "job/commands/dead_letter_commands.h"
#include "job/delivery/id_table.h"
#include "plan/settings.h"

namespace millrace {
namespace {

// Each attempt reads all letters.
constexpr std::chrono::seconds kAttemptInterval(2);
constexpr std::size_t kLettersPerShipment = 1000;

class LetterShipment : public Shipment {
 public:
  explicit LetterShipment(const std::vector<std::string>& letters) : letters_(letters) {}

  std::uint64_t version() const override { return 0; }

  std::optional<Write> next() override {
    if (given_ == letters_.size()) return std::nullopt;
    row_.clear();
    append_bytes(row_, letters_[given_++]);
    return Write{.row = row_.view()};
  }

  void reject(const Write& /*write*/, std::string_view reason) override {
    log::warning("A dead letter is kept, but was not copied: {}", reason);
  }
  void confirm(std::size_t /*count*/) override {}
  void suspect(std::string_view /*id*/) override {}
  void save_on_completion(std::string /*state*/) override {}

 private:
  const std::vector<std::string>& letters_;
  std::size_t given_ = 0;
  ByteBuffer row_;
};

}  // namespace

std::optional<TableSpec> letter_topic(const Plan& plan) {
  TableSpec topic{.id = plan.sinks.size(),
                  .name = "dead letters",
                  .connector = "kafka",
                  .columns = {{"letter", Type::string()}}};
  for (const Option& setting : plan.settings.entries) {
    if (!setting.key.starts_with(planning::kLetterTopicSettings)) continue;
    topic.options.set({setting.key.substr(planning::kLetterTopicSettings.size()), setting.value,
                       setting.location});
    topic.location = topic.options.location = setting.location;
  }
  if (topic.options.entries.empty()) return std::nullopt;
  topic.options.set({"format", "raw"});
  return topic;
}

LetterCopier::LetterCopier(TableSpec topic, const ConnectorContext& context, Store& store)
    : topic_(std::move(topic)), context_(context), store_(store) {}

void LetterCopier::notice(std::uint64_t arisen) {
  if (attempt_.valid()) {
    if (attempt_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    if (attempt_.get()) copied_up_to_ = copying_up_to_;
    next_attempt_ = std::chrono::steady_clock::now() + kAttemptInterval;
  }
  if (copied_up_to_ == arisen || std::chrono::steady_clock::now() < next_attempt_) return;
  copying_up_to_ = arisen;
  attempt_ = std::async(std::launch::async, [this] { return try_to_copy(); });
}

void LetterCopier::finish() {
  if (attempt_.valid()) attempt_.get();
  try_to_copy();
}

bool LetterCopier::try_to_copy() {
  try {
    copy();
    return true;
  } catch (const Error& error) {
    log::warning("Dead letters are kept, but not yet copied to their topic. {}", error.what());
  } catch (const Stopped&) {
    // The next run copies them.
  }
  return false;
}

void LetterCopier::copy() {
  const IdTable copied(store_, store_.table("copied dead letters"));
  std::unique_ptr<Sink> sink;
  std::vector<std::string> letters;
  const auto send = [&] {
    if (!sink) {
      sink = make_sink(topic_, context_);
      sink->open("", [](const std::string&) {});
    }
    LetterShipment shipment(letters);
    sink->deliver(shipment);
    WriteSet writes;
    for (const std::string& letter : std::exchange(letters, {}))
      copied.put(writes, digest(letter).bytes(), "");
    store_.write_aside(writes, Store::Sync::No);
  };
  std::string value;
  list_dead_letters(context_.plan, store_, [&](std::string_view letter) {
    if (!copied.get(digest(letter).bytes(), value)) letters.emplace_back(letter);
    if (letters.size() == kLettersPerShipment) send();
  });
  if (!letters.empty()) send();
}

}  // namespace millrace
