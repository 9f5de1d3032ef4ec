// Package ports connects to a TCP port on this machine, but only if one of the job's own processes listens on it. Jobs
// share the node's network, so any other port could belong to another job or to the node itself.
package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

const dialTimeout = 5 * time.Second

type listener struct {
	address netip.Addr
	inode   uint64
}

// Dial connects to a port on which some of the processes listen, and no others.
func Dial(ctx context.Context, port uint16, pids []int) (*net.TCPConn, error) {
	found, err := listeners(port)
	if err != nil {
		return nil, err
	}
	isForeign := func(l listener) bool { return !slices.ContainsFunc(pids, func(pid int) bool { return holds(pid, l) }) }
	if len(found) == 0 || slices.ContainsFunc(found, isForeign) {
		return nil, fmt.Errorf("no process of the job listens on port %d, or another program listens there too", port)
	}
	address := found[0].address
	switch {
	case address == netip.IPv4Unspecified():
		address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case address.IsUnspecified():
		address = netip.IPv6Loopback()
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, port))
	if err != nil {
		return nil, err
	}
	if after, err := listeners(port); err != nil || !slices.Equal(after, found) {
		return nil, errors.Join(fmt.Errorf("port %d changed hands while Ebb connected to it", port), err, conn.Close())
	}
	return conn, nil
}
