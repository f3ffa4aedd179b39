#include <atomic>

#include "unit/server/fixture.h"

namespace priorstream::server {
namespace {

// A worker that holds the task "mine", and gives its answers about others in turn,
// the last one for good.
class Redirector : public Service {
 public:
  explicit Redirector(std::vector<v1::Owner> owners) : owners_(std::move(owners)) {}

  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      replies[i].set_id(requests[i].id());
      if (requests[i].predict().task() == "mine") continue;
      SetError(absl::FailedPreconditionError("elsewhere"), replies[i]);
      *replies[i].mutable_owner() = owners_[std::min<std::size_t>(asked++, owners_.size() - 1)];
    }
  }

  std::atomic<int> asked = 0;

 private:
  const std::vector<v1::Owner> owners_;
};

v1::Owner At(const std::string& address, bool moving = false) {
  v1::Owner owner;
  owner.set_address(address);
  owner.set_moving(moving);
  return owner;
}

class Redirects : public ServedTest {
 protected:
  // The fixture's own server is the owner.
  std::unique_ptr<Client> Through(std::vector<v1::Owner> owners, ClientOptions options = {}) {
    ServerOptions first = options_;
    first.listen = "unix:" + directory_ + "/first";
    first_ = std::make_unique<Redirector>(std::move(owners));
    first_server_ = Server::Listen(first).value();
    first_server_->Start(*first_);
    options.token = options_.token;
    return Client::Connect(first.listen, options).value();
  }

  std::unique_ptr<Redirector> first_;
  std::unique_ptr<Server> first_server_;
};

TEST_F(Redirects, EachReadOfABatchGoesToItsOwnerWithTheToken) {
  options_.token = "secret";
  Start();
  std::vector<v1::Request> requests = {Prediction(1), Prediction(2), Prediction(3)};
  requests[1].mutable_predict()->set_task("mine");
  std::vector<v1::Reply> replies(3);
  Through({At(address_)})->CallMany(requests, replies);
  for (const v1::Reply& reply : replies) EXPECT_EQ(reply.code(), 0) << reply.message();
  EXPECT_EQ(replies[0].predict().predictions().mean_size(), 1);
  EXPECT_EQ(replies[1].predict().predictions().mean_size(), 0);
  EXPECT_EQ(replies[2].predict().predictions().mean_size(), 3);
}

TEST_F(Redirects, AnOwnerThatIsGoneOrMovingIsWaitedOut) {
  Start();
  const auto client = Through({At("unix:" + directory_ + "/gone"), At("", true), At(address_)});
  EXPECT_EQ(client->Call(Prediction(2)).predict().predictions().mean_size(), 2);
  EXPECT_EQ(first_->asked, 3);
}

TEST_F(Redirects, AtTheDeadlineTheLastRedirectIsTheAnswer) {
  ClientOptions options;
  options.deadline = milliseconds(300);
  const v1::Reply reply = Through({At("", true)}, options)->Call(Prediction(1));
  EXPECT_TRUE(reply.owner().moving());
  EXPECT_EQ(reply.message(), "elsewhere");
}

TEST_F(Redirects, NeitherAChangeNorAnOwnerWithoutAnAddressIsFollowed) {
  Start();
  const auto client = Through({At(address_), At("")});
  EXPECT_EQ(client->Call(Observation("a")).owner().address(), address_);
  EXPECT_TRUE(client->Call(Prediction(1)).has_owner());
  EXPECT_EQ(first_->asked, 2);
  EXPECT_EQ(service_.calls(), 0);
}

}  // namespace
}  // namespace priorstream::server
