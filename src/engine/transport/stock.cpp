#include "engine/transport/stock.h"

#include <algorithm>

#include "os/loan.h"

namespace rmpipp {
namespace {

bool is_open_loan(const Part& part) {
  const Loan* loan = Loan::of(part);
  return loan != nullptr && !loan->is_copied();
}

}  // namespace

// True if it had to copy.
bool Stock::copy_loans() {
  while (copying_ < parts.size() && !is_open_loan(parts[copying_])) ++copying_;
  if (copying_ == parts.size() || failed) return false;
  Loan& loan = *Loan::of(parts[copying_]);
  if (loan.is_open()) loan.copy_some();
  failed = loan.is_lost();
  return true;
}

bool Stock::feed(Stream& stream, MPI_Comm comm) {
  bool moved = false;
  while (!stream.window.empty() && stream.window.front().test()) {
    stream.window.pop_front();
    moved = true;
  }
  Cursor& cursor = stream.cursor;
  while (stream.window.size() < kChunkWindow && !cursor.at_end(parts)) {
    const std::size_t size = cursor.next_size(parts, chunk);
    if (!failed && cursor.passed + size > filled) break;
    const Loan* loan = Loan::of(parts[cursor.part]);
    if (!failed && loan != nullptr && cursor.offset + size > loan->copied()) break;
    const std::byte* data = failed ? nullptr : parts[cursor.part].data + cursor.offset;
    mpi::check(MPI_Isend(data, failed ? 0 : static_cast<int>(size), MPI_BYTE, stream.to, stream.tag,
                         comm, stream.window.emplace_back().slot()),
               "send a chunk");
    cursor.skip(parts, size);
    moved = true;
  }
  return moved;
}

bool Stock::advance(MPI_Comm comm) {
  if (parts.empty()) return false;
  bool moved = complete && !(streams_.empty() && seekers.empty()) && copy_loans();
  for (Stream& stream : streams_) moved = feed(stream, comm) || moved;
  streams_.remove_if([this](const Stream& stream) {
    return stream.window.empty() && stream.cursor.at_end(parts);
  });
  return moved;
}

Location Stock::location() const {
  if (std::any_of(parts.begin(), parts.end(), is_open_loan)) {
    Location lent{Loan::of(parts.front())->lender(), {}, {}};
    for (const Part& part : parts) lent.addresses.push_back(Loan::of(part)->address());
    return lent;
  }
  Location location{own_origin(), {}, {}};
  SharedFile* file = parts.front().storage->shared_file();
  for (const Part& part : parts) {
    if (part.storage->shared_file() != file) file = nullptr;
  }
  if (file != nullptr) location.file = file->address();
  for (const Part& part : parts) {
    location.addresses.push_back(file != nullptr ? file->offset_of(part.data)
                                                 : reinterpret_cast<std::uintptr_t>(part.data));
  }
  return location;
}

}  // namespace rmpipp
