package cli

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

var someDeliveries = takes(1, math.MaxInt, "a destination's name, and then the ids of failed deliveries or --all")

func deliveriesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "deliveries",
		Short:   "List deliveries to destinations, and resend failed deliveries",
		Example: "  ebb deliveries --failed",
		Args:    takes(0, 0, "resend, dismiss, pause, resume or nothing"),
	}
	request := &ebbv1.ListDeliveriesRequest{}
	command.Flags().StringVar(&request.Destination, "destination", "",
		"only deliveries to the destination with this `NAME`")
	failed := command.Flags().Bool("failed", false,
		"list all failed deliveries, instead of the last 100 deliveries in any state")
	command.AddCommand(resendCommand(), dismissCommand(),
		destinationsAfter("deliveries", "pause", "Pause all deliveries; events wait until you resume",
			func(ctx context.Context, r *remote) (*ebbv1.ListDestinationsResponse, error) {
				return r.PauseDeliveries(ctx, &ebbv1.PauseDeliveriesRequest{})
			}),
		destinationsAfter("deliveries", "resume", "Resume deliveries after a pause or a restore",
			func(ctx context.Context, r *remote) (*ebbv1.ListDestinationsResponse, error) {
				return r.ResumeDeliveries(ctx, &ebbv1.ResumeDeliveriesRequest{})
			}))

	return watchable(command, func(ctx context.Context, r *remote, _ []string) error {
		if *failed {
			request.State, request.PageSize = ebbv1.DeliveryState_DELIVERY_STATE_FAILED, math.MaxInt32
		}
		all := &ebbv1.ListDeliveriesResponse{}
		for more := true; more; more = *failed && all.GetNextPageToken() != "" {
			request.PageToken = all.GetNextPageToken()
			page, err := r.ListDeliveries(ctx, request)
			if err != nil {
				return err
			}
			all.Deliveries, all.NextPageToken = append(all.Deliveries, page.GetDeliveries()...), page.GetNextPageToken()
		}
		return r.print(all, func(w io.Writer) error { return show.Deliveries(w, all.GetDeliveries()) })
	})
}

func resendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resend DESTINATION [ID...]",
		Short:   "Try failed deliveries again",
		Example: "  ebb deliveries resend stripe --all",
		Args:    someDeliveries,
	}
	all := command.Flags().Bool("all", false, "select all of the destination's failed deliveries")
	force := command.Flags().Bool("force", false,
		"also resend unconfirmed deliveries; Stripe bills twice for any that it already received")
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		done, err := r.ResendDeliveries(ctx, &ebbv1.ResendDeliveriesRequest{
			Destination: args[0], Ids: args[1:], All: *all, Force: *force,
		})
		if err != nil {
			return err
		}
		return r.print(done, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "%d to be sent again\n", done.GetResent())
			if done.GetWithheld() > 0 {
				_, err = fmt.Fprintf(w,
					"%d unconfirmed and not resent: look for each delivery in Stripe, "+
						"then dismiss it or resend it with --force\n",
					done.GetWithheld())
			}
			return err
		})
	})
}

func dismissCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "dismiss DESTINATION [ID...]",
		Short:   "Dismiss failed deliveries without sending them",
		Example: "  ebb deliveries dismiss stripe --all",
		Args:    someDeliveries,
	}
	all := command.Flags().Bool("all", false, "select all of the destination's failed deliveries")
	return onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		done, err := r.DismissDeliveries(ctx, &ebbv1.DismissDeliveriesRequest{
			Destination: args[0], Ids: args[1:], All: *all,
		})
		if err != nil {
			return err
		}
		return r.print(done, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "%d dismissed\n", done.GetDismissed())
			return err
		})
	})
}
