package ports

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"

	"github.com/prometheus/procfs"
)

const stateListening = 0x0A

// listeners returns the TCP sockets of this machine that listen on a port.
//
//nolint:staticcheck // netlink is faster, but this runs only once for each connection
func listeners(port uint16) (found []listener, _ error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	sockets, err := proc.NetTCP()
	if err != nil {
		return nil, err
	}
	more, err := proc.NetTCP6()
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may have no IPv6
		return nil, err
	}
	for _, socket := range append(sockets, more...) {
		if socket.St == stateListening && socket.LocalPort == uint64(port) {
			address, _ := netip.AddrFromSlice(socket.LocalAddr)
			found = append(found, listener{address: address.Unmap(), inode: socket.Inode})
		}
	}
	return found, nil
}

// holds reports whether a process has a socket open.
func holds(pid int, l listener) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	files, _ := process.FileDescriptorTargets() // it fails for a process that has just gone
	return slices.Contains(files, fmt.Sprintf("socket:[%d]", l.inode))
}
