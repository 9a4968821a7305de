import com.typesafe.config.Config;
import com.typesafe.config.ConfigFactory;
import com.typesafe.config.ConfigValue;
import com.typesafe.config.ConfigValueType;
import java.nio.charset.StandardCharsets;
import java.util.SplittableRandom;

/**
 * One request's random draws, which are those that Spillway makes for the same request of the same
 * route. SplittableRandom is SplitMix64, as src/base/random.h is.
 */
final class Draws {
    private static final double Z_99 = 2.3263478740408408;

    /** A config's TIME. */
    interface Time {
        long nanos(Draws draws);
    }

    private final SplittableRandom random;

    Draws(long stream, long nthRequest) {
        random = new SplittableRandom(mix(stream + nthRequest));
    }

    static long stream(long seed, String route) {
        long state = seed;
        for (byte each : route.getBytes(StandardCharsets.UTF_8)) {
            state = mix(state) + Byte.toUnsignedInt(each);
        }
        return mix(state);
    }

    private static long mix(long state) {
        return new SplittableRandom(state).nextLong();
    }

    /** Above 0, and at most 1. */
    double uniform() {
        return ((random.nextLong() >>> 11) + 1) * 0x1p-53;
    }

    static Time time(ConfigValue written) {
        Config holder = written.atKey("time");
        if (written.valueType() != ConfigValueType.OBJECT) {
            long fixed = holder.getDuration("time").toNanos();
            return draws -> fixed;
        }
        String shape = holder.getString("time.distribution");
        if (shape.equals("exponential")) {
            long mean = holder.getDuration("time.mean").toNanos();
            return draws -> Math.round(mean * -Math.log(draws.uniform()));
        }
        if (shape.equals("lognormal")) {
            double p50 = holder.getDuration("time.p50").toNanos();
            double sigma = Math.log(holder.getDuration("time.p99").toNanos() / p50) / Z_99;
            return draws -> Math.round(p50 * Math.exp(sigma * draws.normal()));
        }
        throw new IllegalArgumentException("the twin has no " + shape + " distribution");
    }

    private double normal() {
        return Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
    }

    /** Prints the seconds that each request draws in all. Arguments: SEED ROUTE REQUESTS TIME... */
    public static void main(String[] args) {
        for (int nth = 0; nth < Integer.parseInt(args[2]); nth++) {
            Draws draws = new Draws(stream(Long.parseLong(args[0]), args[1]), nth);
            long nanos = 0;
            for (int i = 3; i < args.length; i++) {
                nanos += time(ConfigFactory.parseString(args[i]).root()).nanos(draws);
            }
            System.out.println(nanos / 1e9);
        }
    }
}
