// Sends lines of "task,item,rating" from standard input to a server's --grpc address. Each is
// numbered by its line, so a second run over the same input adds only what the first did not.
//
//	go generate && go mod tidy && go run . 127.0.0.1:7402 < ratings.csv
package main

//go:generate go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.6
//go:generate go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.5.1
//go:generate sh -c "PATH=$DOLLAR(go env GOPATH)/bin:$DOLLAR{PATH} protoc -I ../../../proto --go_out=module=priorstream:. --go-grpc_out=module=priorstream:. priorstream/v1/model.proto priorstream/v1/service.proto"

import (
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	pb "priorstream/v1"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A line that cannot be read ends the input there. The lines before it are still answered.
func send(stream pb.Priorstream_CallStreamClient) error {
	defer stream.CloseSend()
	lines := csv.NewReader(os.Stdin)
	lines.FieldsPerRecord = 3
	for number := uint64(1); ; number++ {
		line, err := lines.Read()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		rating, err := strconv.ParseFloat(line[2], 64)
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		rows := &pb.Rows{Items: []string{line[1]}, Labels: []float64{rating}}
		observe := &pb.Request_Observe{Observe: &pb.ObserveRequest{Task: line[0], Rows: rows}}
		err = stream.Send(&pb.Request{Id: number, Producer: "ratings", Sequence: number, Verb: observe})
		if err != nil {
			return err
		}
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the server's --grpc address")
	}
	// For a server with --tls-cert, use credentials.NewTLS(nil).
	connection, err := grpc.NewClient(os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	defer connection.Close()
	client := pb.NewPriorstreamClient(connection)
	ctx := metadata.AppendToOutgoingContext(context.Background(), "authorization", "Bearer "+os.Getenv("PRIORSTREAM_TOKEN"))

	_, err = client.CreateModel(ctx, &pb.CreateModelRequest{Options: &pb.ModelOptions{Items: &pb.ItemOptions{}}})
	check(err)
	stream, err := client.CallStream(ctx)
	check(err)
	// Replies are read while requests are sent, or each side would wait for the other.
	sent := make(chan error, 1)
	go func() { sent <- send(stream) }()

	learned, known := 0, 0
	for reply, err := stream.Recv(); err != io.EOF; reply, err = stream.Recv() {
		check(err)
		if reply.Code != 0 {
			log.Printf("line %d was refused: %s", reply.Id, reply.Message)
		} else if reply.Duplicate {
			known++
		} else {
			learned++
		}
	}
	fmt.Printf("learned %d rows; the server had %d already\n", learned, known)
	check(<-sent)
}
