//go:build !linux || !cgo

package hardware

import "fmt"

// Real finds no GPUs: NVML needs Linux and cgo.
func Real() (GPUs, error) {
	return GPUs{}, fmt.Errorf("%w: this build of Ebb has no NVML", ErrNoDriver)
}
