package cli

import (
	"context"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func reservationCommand() *cobra.Command {
	return parent("reservation", "Reserve GPUs for a budget during a period",
		createReservationCommand(), listReservationsCommand(), deleteReservationCommand())
}

func createReservationCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create NAME",
		Short: "Reserve GPUs for a budget",
		Long: `Reserve GPUs for a budget. The budget's jobs use them with ebb submit --reservation NAME. The whole
reservation counts against the budget's fair share, even if it is not used. Ebb refuses a reservation
that it could not honour.`,
		Example: `  ebb reservation create paper --budget vision --gpus 16 --start "2026-01-31 08:00" --duration 48h
  ebb reservation create firmware --budget ops --nodelist 'n[1-4]' --start 12h --duration 2h --no-lending`,
		Args: takes(1, 1, "a name for the reservation"),
	}
	request, flags := &ebbv1.CreateReservationRequest{}, command.Flags()
	var start moment
	flags.StringVar(&request.Budget, "budget", "",
		"the `PATH` of the budget that gets the GPUs (default the only budget, if there is just one)")
	flags.Var(value(&request.Gpus, "N", "", whole[uint32](1, math.MaxInt32)), "gpus", "how many GPUs")
	flags.Var(nodesFlag(&request.Nodes), "nodelist",
		"reserve all the GPUs of these nodes; Ebb never substitutes other nodes")
	flags.StringVar(&request.GpuModel, "gpu-model", "", "the GPU `MODEL` (default the first that has room)")
	flags.Var(value(&start, "TIME", "", parseBegin), "start", "begin at a time, or after a duration (default now)")
	flags.Var(value(&request.Duration, "DURATION", "", then(unit.ParseDuration, durationpb.New)), "duration",
		"how long it lasts, such as 48h")
	flags.BoolVar(&request.NoLending, "no-lending", false,
		"do not let unallocated jobs use the reservation's idle GPUs")
	flags.StringVar(&request.Reason, "reason", "", "a `TEXT` that explains the reservation")
	command.MarkFlagsOneRequired("gpus", "nodelist")
	command.MarkFlagsMutuallyExclusive("gpus", "nodelist")
	command.MarkFlagsOneRequired("duration")
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		request.Name = args[0]
		if start.at != nil {
			request.Start = &ebbv1.CreateReservationRequest_StartTime{StartTime: start.at}
		} else if start.after != nil {
			request.Start = &ebbv1.CreateReservationRequest_StartAfter{StartAfter: start.after}
		}
		made, err := r.CreateReservation(ctx, request)
		if err != nil {
			return err
		}
		return r.print(made, func(w io.Writer) error {
			return show.Reservations(w, []*ebbv1.AdvanceReservation{made}, time.Now())
		})
	})
}

func listReservationsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the reservations that have not ended",
		Example: "  ebb reservation list",
		Args:    noArguments,
	}
	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		all, err := r.ListReservations(ctx, &ebbv1.ListReservationsRequest{})
		if err != nil {
			return err
		}
		return r.print(all, func(w io.Writer) error { return show.Reservations(w, all.GetReservations(), time.Now()) })
	})
}

func deleteReservationCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "delete NAME...",
		Short:   "End reservations; their jobs continue as ordinary jobs",
		Example: "  ebb reservation delete paper",
		Args:    takes(1, math.MaxInt, "the names of one or more reservations"),
	}
	deleted := func(r *ebbv1.DeleteReservationResponse) string {
		return "reservation " + show.Text(r.GetName()) + " has been deleted"
	}
	return onCluster(command, func(ctx context.Context, r *remote, names []string) error {
		return forEach(ctx, r, names, deleted, func(name string) (*ebbv1.DeleteReservationResponse, error) {
			return r.DeleteReservation(ctx, &ebbv1.DeleteReservationRequest{Name: name})
		})
	})
}
