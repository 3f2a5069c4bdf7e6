#include "os/connection.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <optional>

#include "os/process.h"

namespace rmpipp {
namespace {

std::optional<Port> peer_port_of(int descriptor) {
  // An IPv4 address is shorter, and has its family and port in the same places.
  sockaddr_in6 peer{};
  socklen_t length = sizeof peer;
  if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &length) != 0) return {};
  if (peer.sin6_family != AF_INET && peer.sin6_family != AF_INET6) return {};
  return Port{ntohs(peer.sin6_port)};
}

}  // namespace

ConnectionWatch::ConnectionWatch(Port peer) {
  for (const int descriptor : open_descriptors()) {
    if (peer_port_of(descriptor) != peer) continue;
    copy_ = Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    return;
  }
}

bool ConnectionWatch::is_half_closed() const {
  tcp_info info{};
  socklen_t length = sizeof info;
  return copy_ && getsockopt(copy_.get(), IPPROTO_TCP, TCP_INFO, &info, &length) == 0 &&
         (info.tcpi_state == TCP_FIN_WAIT1 || info.tcpi_state == TCP_FIN_WAIT2);
}

}  // namespace rmpipp
