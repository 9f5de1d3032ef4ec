package localnats

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/retry"
)

// roomToRestart is enough for a server to recover its streams, and for the services to lead.
const roomToRestart = 8 * unit.MiB

// ErrRoomAgain means that the disk filled up, and now has room. A stream that has failed to write
// takes nothing more until the server is started again.
var ErrRoomAgain = errors.New("the disk was full, and has room again")

func measure(dir string) (size, free unit.Bytes, _ error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return unit.Bytes(disk.Blocks) * unit.Bytes(disk.Bsize), unit.Bytes(disk.Bavail) * unit.Bytes(disk.Bsize), err
}

// Room returns what is free on the server's disk, or nothing once a write has found it full.
func (s *Server) Room(context.Context) (unit.Bytes, error) {
	if s.log.diskFull.Load() {
		return 0, nil
	}
	_, free, err := measure(s.dir)
	return free, err
}

// Watch returns ErrRoomAgain when the server is worth starting again, or nil when the context ends.
func (s *Server) Watch(ctx context.Context) error {
	for ; ctx.Err() == nil; retry.Sleep(ctx, time.Second) {
		if !s.log.diskFull.Load() {
			continue
		}
		if _, free, err := measure(s.dir); err == nil && free >= roomToRestart {
			return ErrRoomAgain
		}
	}
	return nil
}
