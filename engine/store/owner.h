#ifndef PRIORSTREAM_STORE_OWNER_H_
#define PRIORSTREAM_STORE_OWNER_H_

#include <filesystem>
#include <system_error>

namespace rocksdb {
class Env;
}

// What root makes belongs to the owner of the directory that it is made in, so
// that a command run with sudo does not lock a service out of its own data. For
// other users nothing changes.
namespace priorstream::store {

// Gives `path`, if it is root's, to the owner of `model`.
void TakeOwnerOf(const std::filesystem::path& model, const std::filesystem::path& path);
// The same, with the directory that holds it as the model.
void InheritOwner(const std::filesystem::path& path);

// Makes the directory and those above it that are missing. False if none was.
bool MakeDirectories(const std::filesystem::path& path, std::error_code& error);

// The real file system, with that rule for each file and directory that it makes.
rocksdb::Env* InheritingEnv();

}  // namespace priorstream::store

#endif  // PRIORSTREAM_STORE_OWNER_H_
