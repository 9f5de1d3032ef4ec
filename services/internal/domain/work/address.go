package work

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

// An Address is where other nodes reach a node: an IP address or a host name. It is empty if unknown.
type Address string

var (
	hostName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`) // or an IPv4 address
	ipv6     = lazy.Regexp(`^([0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f.]{0,15}$`)
)

// ParseAddress checks an address.
func ParseAddress(text string) (Address, error) {
	if (!hostName().MatchString(text) && !ipv6().MatchString(text)) || strings.Trim(text, "0.:") == "" {
		return "", errors.New("expected an IP address or a host name at which other nodes reach this one, with no port")
	}
	return Address(text), nil
}

// A Port is a TCP port, or 0 for none.
type Port uint32

// Ports are a range, with both its ends. The zero value has none.
type Ports struct{ First, Last Port }

// firstOpenPort is the first at which any user may listen.
const firstOpenPort = 1024

var errPorts = fmt.Errorf("expected a range such as 28000-28999, within %d-%d", firstOpenPort, math.MaxUint16)

// ParsePorts reads FIRST-LAST.
func ParsePorts(text string) (Ports, error) {
	from, to, _ := strings.Cut(text, "-")
	first, fromErr := strconv.ParseUint(from, 10, 16)
	last, toErr := strconv.ParseUint(to, 10, 16)
	if fromErr != nil || toErr != nil || first < firstOpenPort || first > last {
		return Ports{}, errPorts
	}
	return Ports{Port(first), Port(last)}, nil
}

func (p Ports) String() string { return fmt.Sprintf("%d-%d", p.First, p.Last) }

// Len returns how many there are.
func (p Ports) Len() uint32 {
	if p.First == 0 {
		return 0
	}
	return uint32(p.Last-p.First) + 1
}

// A Rendezvous is where an attempt's workers meet: a port on the node of the first.
type Rendezvous struct {
	Address Address
	Port    Port
}
