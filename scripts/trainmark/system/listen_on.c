/* Keeps a server that would listen on every interface to one IPv4 address. system/listening.py builds this
 * library and preloads it.
 *
 * TRAINMARK_LISTEN_ON holds that address. TRAINMARK_LISTEN_PORTS, as in ",2222,2223,", limits it to those
 * ports. Connections to other machines go wherever they went before.
 */
#define _DEFAULT_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} any_address;

static int option(int fd, int level, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    getsockopt(fd, level, name, &value, &size);
    return value;
}

static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Returns the port of a TCP socket that is bound to every interface, and -1 for any other socket. */
static int wildcard_port(int fd) {
    any_address own;
    socklen_t size = sizeof own;
    if (option(fd, SOL_SOCKET, SO_TYPE) != SOCK_STREAM || getsockname(fd, &own.any, &size))
        return -1;
    if (own.any.sa_family == AF_INET && own.v4.sin_addr.s_addr == INADDR_ANY)
        return ntohs(own.v4.sin_port);
    if (own.any.sa_family != AF_INET6)
        return -1;
    const struct in6_addr *address = &own.v6.sin6_addr;
    int is_any = IN6_IS_ADDR_UNSPECIFIED(address) || (IN6_IS_ADDR_V4MAPPED(address) && !address->s6_addr32[3]);
    return is_any ? ntohs(own.v6.sin6_port) : -1;
}

static int chosen_address(struct in_addr *address) {
    const char *text = getenv("TRAINMARK_LISTEN_ON");
    return text && inet_pton(AF_INET, text, address) == 1;
}

static const char *listed_ports(void) {
    const char *ports = getenv("TRAINMARK_LISTEN_PORTS");
    return ports ? ports : "";
}

static int is_listed(int port) {
    char item[16];
    snprintf(item, sizeof item, ",%d,", port);
    return strstr(listed_ports(), item) != NULL;
}

/* A socket cannot be bound twice, so a new one takes over its descriptor. */
static int rebind(int fd, int port, struct in_addr address) {
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = address};
    /* A server for IPv6 alone has a twin for IPv4 on the same port, which gets the address. */
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int is_v6 = option(fd, IPPROTO_IPV6, IPV6_V6ONLY);
    int fresh = socket(is_v6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fresh < 0)
        return -1;
    set_option(fresh, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fresh, SOL_SOCKET, SO_REUSEPORT, option(fd, SOL_SOCKET, SO_REUSEPORT));
    set_option(fresh, SOL_SOCKET, SO_KEEPALIVE, option(fd, SOL_SOCKET, SO_KEEPALIVE));
    set_option(fresh, IPPROTO_TCP, TCP_NODELAY, option(fd, IPPROTO_TCP, TCP_NODELAY));
    fcntl(fresh, F_SETFL, fcntl(fd, F_GETFL));
    int replaced = syscall(SYS_dup3, fresh, fd, fcntl(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
    close(fresh);
    if (replaced < 0)
        return -1;
    return is_v6 ? bind(fd, (struct sockaddr *)&v6, sizeof v6) : bind(fd, (struct sockaddr *)&v4, sizeof v4);
}

int listen(int fd, int backlog) {
    struct in_addr address;
    int port = chosen_address(&address) ? wildcard_port(fd) : -1;
    if (port >= 0 && (!*listed_ports() || is_listed(port)) && rebind(fd, port, address))
        return -1;
    return syscall(SYS_listen, fd, backlog);
}

/* Only an address of this machine can be bound. */
static int is_on_this_machine(any_address address, socklen_t size) {
    address.v4.sin_port = 0; /* both families have the port in the same place */
    int probe = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int is_ours = bind(probe, &address.any, size) == 0;
    close(probe);
    return is_ours;
}

/* A rank may call a listed port by another of this machine's addresses, such as that of its host's name. */
int connect(int fd, const struct sockaddr *given, socklen_t size) {
    any_address to;
    struct in_addr address;
    if (!given || size < sizeof to.v4 || size > sizeof to || !chosen_address(&address))
        return syscall(SYS_connect, fd, given, size);
    memcpy(&to, given, size);
    int is_internet = to.any.sa_family == AF_INET || to.any.sa_family == AF_INET6;
    if (is_internet && is_listed(ntohs(to.v4.sin_port)) && is_on_this_machine(to, size)) {
        if (to.any.sa_family == AF_INET)
            to.v4.sin_addr = address;
        else
            to.v6.sin6_addr = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address.s_addr}};
    }
    return syscall(SYS_connect, fd, &to, size);
}
