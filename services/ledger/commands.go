package ledger

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/ebb-scheduler/ebb/events"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/ledgerquery/warehouse"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus/busv1"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/port"
	"github.com/ebb-scheduler/ebb/services/internal/storage/integrity"
)

// A command that does not fit in the inbox is dropped, and the caller is told that nobody answered.
const inboxSize = 16

// serve answers commands, one at a time, until the context ends.
func (s *Service) serve(ctx context.Context) {
	inbox := make(chan *port.Message, inboxSize)
	subscription, err := s.Bus.Subscribe(bus.Ledger.Subject(), func(msg *port.Message) {
		select {
		case inbox <- msg:
		default:
			s.Logger.Warn("the ledger has dropped a command, because too many are waiting")
		}
	})
	if err != nil {
		s.Logger.Warn("the ledger takes no commands", "error", err)
		return
	}
	defer subscription.Close()
	for {
		select {
		case msg := <-inbox:
			reply, err := s.handle(ctx, msg.Data)
			if err != nil {
				reply = bus.Refuse(status.Error(codes.Unavailable, warehouse.Plainly(err).Error()))
			}
			if err := bus.Answer(msg, reply); err != nil {
				s.Logger.Warn("a reply was lost", "service", bus.Ledger, "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) handle(ctx context.Context, data []byte) (*busv1.Reply, error) {
	command := &busv1.Command{}
	if err := proto.Unmarshal(data, command); err != nil {
		return nil, fmt.Errorf("the ledger cannot read the command: %w", err)
	}
	switch kind := command.GetKind().(type) {
	case *busv1.Command_CompareLedger:
		comparison, err := s.compare(ctx, events.Position(kind.CompareLedger.GetAfter()),
			events.Position(kind.CompareLedger.GetThrough()))
		return &busv1.Reply{Kind: &busv1.Reply_Comparison{Comparison: comparison}}, err
	case *busv1.Command_EmptyLedger:
		s.Logger.Info("the ledger is to be rebuilt", "by", command.GetActor())
		return &busv1.Reply{}, s.empty(ctx)
	}
	return nil, fmt.Errorf("the ledger does not know the command %T", command.GetKind())
}

// empty makes the ledger's tables anew, which Run notices and fills. Others in the database stay.
func (s *Service) empty(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.Warehouse.EnsureDatabase(ctx); err != nil {
		return err
	}
	if err := CheckLog(ctx, s.Log, s.Warehouse, s.Guard); integrity.IsDamage(err) {
		return fmt.Errorf("the ledger may be the last copy of what the log has lost: %w", err)
	}
	return s.replaceTables(ctx, func(table string) string {
		return "DROP TABLE IF EXISTS " + table + " SYNC SETTINGS max_table_size_to_drop = 0"
	})
}

// replaceTables runs a statement that takes each table away, and then makes them anew.
func (s *Service) replaceTables(ctx context.Context, statement func(table string) string) error {
	for _, table := range tableNames() {
		if err := s.Warehouse.Conn.Exec(ctx, statement(table)); err != nil {
			return fmt.Errorf("replace the table %s: %w", table, err)
		}
	}
	return migrate(ctx, s.Warehouse)
}

// tableNames lists the tables in an order in which they may be taken away: whatever a crash leaves
// is migrated again, and no watermark outlives its rows.
func tableNames() []string {
	return append([]string{"schema_versions", "watermark"}, codec.Each(new(batch).tables(), func(t table) string {
		return t.name
	})...)
}
