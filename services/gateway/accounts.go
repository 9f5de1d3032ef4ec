package gateway

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/codec/snapshotv1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/accounts"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

const maxAccounts = 100_000

// confirm binds a name to the first person who signs on with it, since a provider may give a name to someone else.
func (r *Registrar) confirm(now time.Time, account accounts.Account) error {
	switch known, found := r.directory.Get(account.User); {
	case found && known.Issuer == account.Issuer && known.Subject != account.Subject:
		return refusal.Denied.Errorf("another person at the identity provider has signed on as %[1]s; "+
			"if they have left, an admin can free the name with ebb token revoke --user %[1]s", account.User)
	case !found && r.directory.Len() >= maxAccounts:
		return refusal.Full.Errorf("the cluster has its limit of %d accounts", maxAccounts)
	}
	return r.emit(now, account)
}

func (r *Registrar) suspend(now time.Time, user, reason string) error {
	if account, _ := r.directory.Get(user); account.ExpiresAt.IsZero() {
		return nil
	}
	return r.emit(now, event.AccountSuspended{User: user, Reason: reason})
}

// MarshalBinary returns a snapshot of the tokens and the accounts.
func (r *Registrar) MarshalBinary() ([]byte, error) {
	saved := r.Snapshot()
	saved.Accounts = codec.Each(r.directory.All(), codec.EncodeAccount)
	return proto.Marshal(saved)
}

// UnmarshalBinary restores a snapshot into a new registrar.
func (r *Registrar) UnmarshalBinary(data []byte) error {
	var saved snapshotv1.Grants
	if err := proto.Unmarshal(data, &saved); err != nil {
		return fmt.Errorf("decode the snapshot of the tokens: %w", err)
	}
	r.Restore(&saved)
	r.directory = accounts.Of(codec.Each(saved.GetAccounts(), codec.DecodeAccount))
	return nil
}
