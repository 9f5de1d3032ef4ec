package diskspace

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// OfAccount measures against the storage limit of the NATS account. A client cannot see the
// servers' own limits, or their disks.
func OfAccount(conn *nats.Conn, replicas int) Probe {
	return func(ctx context.Context) (unit.Bytes, error) {
		js, err := jetstream.New(conn)
		if err != nil {
			return 0, err
		}
		account, err := js.AccountInfo(ctx)
		if err != nil {
			return 0, err
		}
		return roomIn(account, int64(replicas)), nil
	}
}

// roomIn follows NATS's reckoning: use counts every copy, and so does a limit, unless it is a tier's.
func roomIn(account *jetstream.AccountInfo, replicas int64) unit.Bytes {
	tier, tiered := account.Tiers[fmt.Sprintf("R%d", replicas)]
	if !tiered {
		tier = account.Tier
	}
	limit, used := tier.Limits.MaxStore, int64(tier.Store)
	switch {
	case limit <= 0: // a tier that holds nothing yet may be shown without its limit
		return Unlimited
	case tiered:
		return unit.Bytes(limit - used/replicas)
	}
	return unit.Bytes((limit - used) / replicas)
}
