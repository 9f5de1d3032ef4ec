package event

import "github.com/ebb-scheduler/ebb/services/internal/domain/work"

// GPUFaulted takes a GPU that has failed out of service.
type GPUFaulted struct {
	work.GPU
	Fault string
}

// GPURecovered ends a GPU's fault.
type GPURecovered struct{ work.GPU }

// GPUWithheld takes a GPU out of service while it is not Ebb's to give.
type GPUWithheld struct {
	work.GPU
	By string
}

// GPUReleased ends a GPU's withholding.
type GPUReleased struct{ work.GPU }

func (GPUFaulted) event()   {}
func (GPURecovered) event() {}
func (GPUWithheld) event()  {}
func (GPUReleased) event()  {}
