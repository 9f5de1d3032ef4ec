package hardware

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Selection is the GPUs that an operator chose, each by index, UUID or PCI address. The empty one lets Ebb choose.
type Selection []string

var pciPattern = lazy.Regexp(`^(?:([[:xdigit:]]{1,8}):)?([[:xdigit:]]{2}):([[:xdigit:]]{2})(?:\.0)?$`)

// ParseSelection reads a list that is separated by commas.
func ParseSelection(text string) (s Selection, err error) {
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		index, notIndex := strconv.ParseUint(name, 10, 16)
		switch parts := pciPattern().FindStringSubmatch(name); {
		case notIndex == nil:
			s = append(s, fmt.Sprint(index))
		case parts != nil:
			s = append(s, string(AddressOf(hex(parts[1]), hex(parts[2]), hex(parts[3]))))
		case strings.HasPrefix(strings.ToUpper(name), "GPU-"):
			s = append(s, name)
		default:
			return nil, errors.New("expected indices, UUIDs or PCI addresses, such as 0,1 or 0000:3b:00.0")
		}
	}
	return s, nil
}

func hex(digits string) uint32 {
	n, _ := strconv.ParseUint(digits, 16, 32) // a domain that is left out is 0
	return uint32(n)
}

func (s Selection) String() string { return strings.Join(s, ",") }

func (d Device) isCalled(name string) bool {
	return name == strconv.Itoa(d.Index) || name == string(d.Address) || strings.EqualFold(name, d.UUID)
}

// choose returns the devices that the node offers, which are all of one model.
func (s Selection) choose(devices []Device) ([]Device, error) {
	if len(s) == 0 {
		model := mainModel(devices)
		return slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return d.Model != model }), nil
	}
	for _, name := range s {
		if !slices.ContainsFunc(devices, func(d Device) bool { return d.isCalled(name) }) {
			return nil, refusal.Invalid.Errorf(
				"--devices has %.60s, but the driver describes no such GPU; nvidia-smi -L lists them", name)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(devices), func(d Device) bool {
		return !slices.ContainsFunc(s, d.isCalled)
	})
	for _, d := range chosen {
		if d.Model != chosen[0].Model {
			return nil, refusal.Invalid.Errorf(
				"--devices has GPUs of the models %s and %s, but a node offers one model", chosen[0].Model, d.Model)
		}
	}
	return chosen, nil
}

// mainModel returns the model that has the most memory in all, which that of a display GPU does not.
func mainModel(devices []Device) (best work.Pool) {
	var largest unit.Bytes
	for _, d := range devices {
		largest = max(largest, d.Memory)
	}
	totals := map[work.Pool]unit.Bytes{}
	for _, d := range devices {
		totals[d.Model] += cmp.Or(d.Memory, largest+1) // a GPU in MIG mode may not tell its size, but it is not small
	}
	for _, d := range devices {
		if totals[d.Model] > totals[best] {
			best = d.Model
		}
	}
	return best
}
