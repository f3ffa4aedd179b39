#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/catalogue_pages.h"
#include "cli/command.h"
#include "cli/id_flags.h"
#include "cli/item_table.h"
#include "cli/service_flags.h"
#include "priorstream/limits.h"
#include "replay/table_writer.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

using ListedItem = v1::ListItemsReply::Item;
using ItemUpdates = std::vector<v1::UpdateItemsRequest::Update>;

// Such as "genre=jazz|year:1959".
std::string FeaturesCell(const v1::NamedFeatures& features) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : features.numbers()) {
    parts.push_back(absl::StrCat(name, ":", Number(value)));
  }
  for (const auto& [name, value] : features.categories()) {
    parts.push_back(absl::StrCat(name, "=", value));
  }
  for (const auto& [name, list] : features.lists()) {
    for (const std::string& value : list.values()) parts.push_back(absl::StrCat(name, "=", value));
  }
  std::ranges::sort(parts);
  return absl::StrJoin(parts, "|");
}

class Items final : public Command {
 public:
  void Declare(Flags& flags) override {
    service_flags_.Declare(flags);
    flags.Add("--model", "NAME", &model_, kModelHelp);
    flags.Add("--item", "COLUMN", &column_, "The column of items, if the file is a table");
    flags.Group("Look (by default, list every item)");
    only_.Declare(flags, "--only", "List these items");
    flags.AddSwitch("--embeddings", &embeddings_, "List each item's embedding too");
    similar_.Declare(flags, "--similar", "Find the items most like each of these");
    flags.Add("--top", "K", &top_, "How many of those");
    flags.Add("--out", "OUT.csv", &out_path_,
              "Also .tsv, .parquet, .arrow, .csv.gz or .csv.zst; - is standard output");
    flags.Group("Change");
    flags.Add("--load", "FILE", &load_path_, "Add a table's items, or replace their features");
    retire_.Declare(flags, "--retire", "Stop recommending these items");
    restore_.Declare(flags, "--restore", "Recommend these again");
    table_.Declare(flags);
    form_.Declare(flags);
  }

  absl::Status Run(const Flags& flags) override {
    RETURN_IF_ERROR(CheckFlags(flags));
    RETURN_IF_ERROR(replay::CheckOutputs({only_.path(), similar_.path()}, {out_path_}));
    ASSIGN_OR_RETURN(service_, service_flags_.OpenExisting());
    ASSIGN_OR_RETURN(const replay::ModelView view, ViewItemModel(*service_, model_));
    model_ = view.stats.name();
    if (flags.Given("--load")) return Load(flags, view.options);
    if (retire_.given(flags)) return SetRetired(flags, retire_, true);
    if (restore_.given(flags)) return SetRetired(flags, restore_, false);

    ASSIGN_OR_RETURN(const auto out, replay::OutputFile::OpenTable(out_path_));
    replay::TableWriter lines(*out);
    RETURN_IF_ERROR(similar_.given(flags) ? FindSimilar(flags, lines) : List(flags, lines));
    RETURN_IF_ERROR(lines.Finish());
    RETURN_IF_ERROR(out->Commit());
    console_.Erase();
    if (out_path_ == "-") return absl::OkStatus();
    std::cout << "Wrote " << replay::Counted(written_, "item") << " to "
              << replay::Printable(out_path_) << "\n";
    return absl::OkStatus();
  }

 private:
  using Type = replay::TableWriter::Type;
  using VisitListed = absl::FunctionRef<absl::Status(const ListedItem&)>;

  absl::Status CheckFlags(const Flags& flags) const {
    const bool loads = flags.Given("--load");
    int actions = loads ? 1 : 0;
    bool has_file = loads;
    for (const IdFlags* ids : {&only_, &similar_, &retire_, &restore_}) {
      actions += ids->given(flags) ? 1 : 0;
      has_file = has_file || ids->has_file(flags);
    }
    if (actions > 1) {
      return absl::InvalidArgumentError(
          "give one of --only, --similar, --load, --retire and --restore at a time");
    }
    const bool changes = loads || retire_.given(flags) || restore_.given(flags);
    struct Need {
      const char* flag;
      bool met;
      const char* what;
    };
    for (const auto& [flag, met, what] :
         {Need{"--item", has_file, "a file; to list some items, give them to --only"},
          Need{"--top", similar_.given(flags), "--similar"},
          Need{"--embeddings", !changes && !similar_.given(flags), "a listing"},
          Need{"--out", !changes, "a listing or --similar"}, Need{"--features", loads, "--load"},
          Need{"--categorical", loads, "--load"}, Need{"--tags", loads, "--load"},
          Need{"--ignore", loads, "--load"}}) {
      if (flags.Given(flag) && !met) {
        return absl::InvalidArgumentError(absl::StrCat(flag, " needs ", what));
      }
    }
    return CheckCount("--top", std::max(top_, 0), limits::kListedItems);
  }

  IdFlags::Reading reading() const { return {"--item", column_, &form_}; }

  // Fails at one that is not in the catalogue.
  absl::Status ForEachNamed(const Flags& flags, const IdFlags& ids, v1::ListItemsRequest request,
                            VisitListed visit) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ids.All(flags, reading(), console_));
    for (auto next = names.begin(); next != names.end();) {
      const auto end = next + std::min<std::ptrdiff_t>(names.end() - next, limits::kListedItems);
      request.mutable_items()->Assign(std::exchange(next, end), end);
      RETURN_IF_ERROR(ForEachListed(*service_, request, visit));
    }
    return absl::OkStatus();
  }

  absl::Status List(const Flags& flags, replay::TableWriter& lines) {
    lines.Column("item", Type::kText).Column("rows", Type::kCount);
    lines.Column("effect", Type::kNumber).Column("effect_sd", Type::kNumber);
    lines.Column("retired", Type::kFlag).Column("features", Type::kText);
    int width = 0;
    const auto write = [&](const ListedItem& item) -> absl::Status {
      // The first item shows how long an embedding is.
      for (; written_ == 0 && width < item.embedding_size(); ++width) {
        lines.Column(absl::StrCat("embedding_", width + 1), Type::kNumber);
      }
      ++written_;
      lines.Text(item.item()).Count(item.rows()).Number(item.effect()).Number(item.effect_sd());
      lines.Flag(item.retired()).Text(FeaturesCell(item.features()));
      if (item.embedding_size() != width) {
        return absl::AbortedError("the model's number of factors changed meanwhile; try again");
      }
      for (const double value : item.embedding()) lines.Number(value);
      return lines.EndRow();
    };
    v1::ListItemsRequest request;
    request.set_model(model_);
    request.set_want_embeddings(embeddings_);
    return only_.given(flags) ? ForEachNamed(flags, only_, request, write)
                              : ForEachListed(*service_, request, write);
  }

  absl::Status FindSimilar(const Flags& flags, replay::TableWriter& lines) {
    lines.Column("item", Type::kText).Column("rank", Type::kCount);
    lines.Column("similar", Type::kText).Column("score", Type::kNumber);
    v1::SimilarItemsRequest request;
    request.set_model(model_);
    request.set_k(top_);
    return similar_.ForEach(
        flags, reading(), console_, [&](const std::string& item) -> absl::Status {
          request.set_item(item);
          ASSIGN_OR_RETURN(const v1::SimilarItemsReply reply, service_->SimilarItems(request));
          if (reply.items().empty())
            console_.Warn("no item is known to be like " + replay::Show(item));
          for (int i = 0; i < std::min(reply.items_size(), reply.scores_size()); ++i, ++written_) {
            lines.Text(item).Count(i + 1).Text(reply.items(i)).Number(reply.scores(i));
            RETURN_IF_ERROR(lines.EndRow());
          }
          return absl::OkStatus();
        });
  }

  absl::Status Load(const Flags& flags, const v1::ModelOptions& options) {
    ASSIGN_OR_RETURN(ItemUpdates updates,
                     table_.Read(flags, options, load_path_, reading(), console_));
    ASSIGN_OR_RETURN(const std::uint64_t added, Apply(updates));
    std::cout << "Loaded " << replay::Counted(updates.size(), "item") << ", "
              << replay::Grouped(added) << " of them new\n";
    return absl::OkStatus();
  }

  // They are looked up first, since an update would add a mistyped id to the catalogue.
  absl::Status SetRetired(const Flags& flags, const IdFlags& ids, bool retired) {
    v1::ListItemsRequest request;
    request.set_model(model_);
    ItemUpdates updates;
    std::uint64_t already = 0;
    RETURN_IF_ERROR(ForEachNamed(flags, ids, request, [&](const ListedItem& item) {
      if (item.retired() == retired) {
        ++already;
      } else {
        updates.emplace_back().set_item(item.item());
        updates.back().set_retired(retired);
      }
      return absl::OkStatus();
    }));
    RETURN_IF_ERROR(Apply(updates).status());
    std::cout << (retired ? "Retired " : "Restored ") << replay::Counted(updates.size(), "item");
    if (already > 0) std::cout << ", and left " << replay::Grouped(already) << " as before";
    std::cout << "\n";
    return absl::OkStatus();
  }

  // In one request, if they fit in one. Empties each update, and returns how many items were new.
  absl::StatusOr<std::uint64_t> Apply(ItemUpdates& updates) {
    constexpr std::size_t kRequestBytes = limits::kFrameBytes / 2;
    console_.Erase();
    std::uint64_t added = 0;
    for (std::size_t next = 0; next < updates.size();) {
      const std::size_t applied = next;
      v1::UpdateItemsRequest request;
      request.set_model(model_);
      for (std::size_t bytes = 0;
           next < updates.size() && bytes < kRequestBytes && request.items_size() < limits::kItems;
           ++next) {
        bytes += updates[next].ByteSizeLong();
        request.add_items()->Swap(&updates[next]);
      }
      const auto reply = service_->UpdateItems(std::move(request));
      if (!reply.ok() && applied == 0) return reply.status();
      if (!reply.ok()) {
        return absl::Status(
            reply.status().code(),
            absl::StrCat(reply.status().message(), " (the first ", replay::Counted(applied, "item"),
                         " were changed; it is safe to run this again)"));
      }
      added += reply->added();
    }
    RETURN_IF_ERROR(service_flags_.Close(*service_));
    return added;
  }

  ServiceFlags service_flags_;
  std::string model_;
  std::string column_;
  IdFlags only_;
  bool embeddings_ = false;
  IdFlags similar_;
  int top_ = 10;
  std::string out_path_ = "-";
  std::string load_path_;
  IdFlags retire_;
  IdFlags restore_;
  ItemTable table_;
  FormFlags form_;

  Console console_;
  std::unique_ptr<Service> service_;
  std::uint64_t written_ = 0;
};

const bool kItemsCommand = Register<Items>(
    "items", "List a model's items, load their features, retire them, or find similar ones",
    "priorstream items --data-dir state\n"
    "priorstream items --data-dir state --load films.csv --item id --tags genres --ignore title\n"
    "priorstream items --server 127.0.0.1:7400 --retire 50,181");

}  // namespace
}  // namespace priorstream::cli
