package cgroup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An instruction is the kernel's struct bpf_insn.
type instruction struct {
	code      uint8
	registers uint8
	offset    int16
	constant  uint32
}

// registers packs two bit fields, whose order follows the machine's byte order.
func registers(destination, source uint8) uint8 {
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		return source<<4 | destination
	}
	return destination<<4 | source
}

// deviceFilter returns a program that answers 0 for the hidden devices, and 1 for any other.
func deviceFilter(hidden []Device) []instruction {
	const result, request, kind, major, minor = 0, 1, 2, 3, 4 // registers
	load := func(register uint8, offset int16) instruction {
		return instruction{
			code: unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W, registers: registers(register, request), offset: offset,
		}
	}
	compute := func(operation, register uint8, constant uint32) instruction {
		return instruction{code: unix.BPF_ALU64 | operation, registers: registers(register, 0), constant: constant}
	}
	skipUnless := func(register uint8, constant uint32, count int16) instruction {
		return instruction{
			code: unix.BPF_JMP | unix.BPF_JNE, registers: registers(register, 0), offset: count, constant: constant,
		}
	}
	// The request is a struct bpf_cgroup_dev_ctx, whose first word has the kind of device in its low half.
	program := []instruction{
		load(kind, 0), compute(unix.BPF_AND, kind, 0xffff), load(major, 4), load(minor, 8),
		compute(unix.BPF_MOV, result, 1),
	}
	for _, device := range hidden {
		program = append(program,
			skipUnless(kind, unix.BPF_DEVCG_DEV_CHAR, 3), skipUnless(major, device.Major, 2),
			skipUnless(minor, device.Minor, 1),
			compute(unix.BPF_MOV, result, 0))
	}
	return append(program, instruction{code: unix.BPF_JMP | unix.BPF_EXIT})
}

// filterDevices hides devices from a v2 group for as long as it exists. Its ancestors' filters still apply.
func filterDevices(dir string, hidden []Device) error {
	if dir == "" {
		return errors.New("there is no devices controller to use")
	}
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()

	code, license := deviceFilter(hidden), new(byte)
	var pinned runtime.Pinner // the kernel is given their addresses as numbers
	defer pinned.Unpin()
	pinned.Pin(&code[0])
	pinned.Pin(license)
	program, err := bpf(unix.BPF_PROG_LOAD, &struct {
		kind, length  uint32
		code, license uint64
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(code)), address(&code[0]), address(license)})
	if err != nil {
		return fmt.Errorf("load a BPF device filter: %w", err)
	}
	defer unix.Close(program) //nolint:errcheck // the group keeps its own reference
	if _, err := bpf(unix.BPF_PROG_ATTACH, &struct{ group, program, kind, flags uint32 }{
		uint32(group.Fd()), uint32(program), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI,
	}); err != nil {
		return fmt.Errorf("attach a BPF device filter: %w", err)
	}
	return nil
}

func address[T any](pointer *T) uint64 { return uint64(uintptr(unsafe.Pointer(pointer))) } //nolint:gosec // for the kernel

// bpf makes the system call with the leading fields of its union bpf_attr.
func bpf[T any](command uintptr, attributes *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attributes)), unsafe.Sizeof(*attributes)) //nolint:gosec // for the kernel
		if errno == 0 {
			return int(result), nil
		} else if errno != unix.EAGAIN { // which is how the verifier says that a signal came
			return 0, errno
		}
	}
}
