import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import org.apache.jena.query.*;
import org.apache.jena.rdf.model.Model;
import org.apache.jena.riot.*;
import org.apache.jena.system.Txn;
import org.apache.jena.tdb2.TDB2Factory;
import org.apache.jena.update.UpdateAction;

/** Jena with TDB2 under Fuseki's paths, a transaction for each request. Debian packages Jena without Fuseki. */
public class JenaServer {
    interface Service {
        void serve(HttpExchange exchange, OutputStream answer) throws IOException;
    }

    static Dataset dataset;

    public static void main(String[] arguments) throws IOException {
        dataset = TDB2Factory.createDataset(); // In memory: on disk, each write waits for its files to sync.
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
        server.createContext("/data", exchange -> answer(exchange, JenaServer::graphStore));
        server.createContext("/query", exchange -> answer(exchange, JenaServer::query));
        server.createContext("/update", exchange -> answer(exchange, JenaServer::update));
        server.start();
    }

    static void graphStore(HttpExchange exchange, OutputStream answer) {
        String name = onlyValue(exchange.getRequestURI().getRawQuery());
        String method = exchange.getRequestMethod();
        if (method.equals("GET")) {
            Txn.executeRead(dataset, () -> RDFDataMgr.write(answer, dataset.getNamedModel(name), Lang.NTRIPLES));
            return;
        }
        Txn.executeWrite(dataset, () -> {
            Model graph = dataset.getNamedModel(name);
            if (method.equals("PUT")) {
                graph.getGraph().clear();
            }
            RDFDataMgr.read(graph, exchange.getRequestBody(), Lang.NTRIPLES);
        });
    }

    static void query(HttpExchange exchange, OutputStream answer) throws IOException {
        String query = formValue(exchange);
        Txn.executeRead(dataset, () -> {
            try (QueryExecution execution = QueryExecutionFactory.create(query, dataset)) {
                ResultSetFormatter.outputAsJSON(answer, execution.execSelect());
            }
        });
    }

    static void update(HttpExchange exchange, OutputStream answer) throws IOException {
        String update = formValue(exchange);
        Txn.executeWrite(dataset, () -> UpdateAction.parseExecute(update, dataset));
    }

    static void answer(HttpExchange exchange, Service service) throws IOException {
        var body = new ByteArrayOutputStream();
        int status = 200;
        try {
            service.serve(exchange, body);
        } catch (RuntimeException error) {
            status = 400;
            body.write(error.toString().getBytes(StandardCharsets.UTF_8));
        }
        exchange.sendResponseHeaders(status, body.size() == 0 ? -1 : body.size());
        body.writeTo(exchange.getResponseBody());
        exchange.close();
    }

    static String formValue(HttpExchange exchange) throws IOException {
        return onlyValue(new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8));
    }

    static String onlyValue(String form) {
        return URLDecoder.decode(form.substring(form.indexOf('=') + 1), StandardCharsets.UTF_8);
    }
}
