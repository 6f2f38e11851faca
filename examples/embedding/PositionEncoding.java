// A transformer's position encoding, through JNA and Weft's C API.
//
//   java -cp /usr/share/java/jna.jar -Djna.library.path=build/release/lib examples/embedding/PositionEncoding.java
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import com.sun.jna.ptr.PointerByReference;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;

public class PositionEncoding {
  static Tensor positionEncoding(int length, int width) {
    Tensor position = Tensor.op("arange", length).get(":, None");
    Tensor frequency = Tensor.op("arange", 0, width, 2).mul(-Math.log(1e4) / width).exp();
    Tensor pe = Tensor.op("zeros", length, width);
    pe.set(":, 0::2", position.mul(frequency).sin());
    pe.set(":, 1::2", position.mul(frequency).cos());
    return pe;
  }

  public static void main(String[] arguments) {
    final int length = 50;
    final int width = 16;
    float[] table = positionEncoding(length, width).toFloats(length * width);
    for (int i = 0; i < table.length; i++) {
      double angle = (i / width) * Math.pow(1e4, -(double) (i % width / 2 * 2) / width);
      double expected = i % 2 == 0 ? Math.sin(angle) : Math.cos(angle);
      if (!(Math.abs(table[i] - expected) < 1e-5)) throw new AssertionError(i + ": " + table[i] + ", not " + expected);
    }
    System.out.println("pe[1, 0] = " + table[width]);
  }

  /** The part of weft/c_api.h that this example needs. */
  public interface Weft extends Library {
    Weft API = Native.load("weft", Weft.class);

    String weft_last_error();
    int weft_call(String op, Value[] arguments, long count, PointerByReference result);
    int weft_getitem(Pointer tensor, String index, Pointer arguments, long count, PointerByReference result);
    int weft_setitem(Pointer tensor, String index, Pointer arguments, long count, Value[] value);
    int weft_tensor_read(Pointer tensor, float[] elements, long bytes);
    void weft_tensor_free(Pointer tensor);
  }

  @Structure.FieldOrder({"kind", "integer", "real", "pointer", "keyword"})
  public static class Value extends Structure {
    static final int INT = 2, FLOAT = 3, TENSOR = 5;
    public int kind;
    public long integer;
    public double real;
    public Pointer pointer;
    public String keyword;

    /** Takes tensors, integers and doubles. */
    static Value[] listOf(Object... items) {
      Value[] values = (Value[]) new Value().toArray(items.length);
      for (int i = 0; i < items.length; i++) {
        if (items[i] instanceof Tensor tensor) {
          values[i].kind = TENSOR;
          values[i].pointer = tensor.handle;
        } else {
          values[i].kind = items[i] instanceof Double ? FLOAT : INT;
          values[i].integer = ((Number) items[i]).longValue();
          values[i].real = ((Number) items[i]).doubleValue();
        }
      }
      return values;
    }
  }

  /** Owns a handle, and frees it when it is collected. */
  static final class Tensor {
    private static final Cleaner CLEANER = Cleaner.create();
    final Pointer handle;

    private Tensor(Pointer handle) {
      this.handle = handle;
      CLEANER.register(this, () -> Weft.API.weft_tensor_free(handle));
    }

    /** Also keeps the tensors that the call used from being collected during it. */
    private static void check(int status, Object... used) {
      Reference.reachabilityFence(used);
      if (status != 0) throw new IllegalArgumentException(Weft.API.weft_last_error());
    }

    static Tensor op(String name, Object... arguments) {
      PointerByReference result = new PointerByReference();
      check(Weft.API.weft_call(name, Value.listOf(arguments), arguments.length, result), arguments);
      return new Tensor(result.getValue());
    }

    Tensor get(String index) {
      PointerByReference result = new PointerByReference();
      check(Weft.API.weft_getitem(handle, index, null, 0, result), this);
      return new Tensor(result.getValue());
    }

    void set(String index, Object value) {
      check(Weft.API.weft_setitem(handle, index, null, 0, Value.listOf(value)), this, value);
    }

    float[] toFloats(int count) {
      float[] elements = new float[count];
      check(Weft.API.weft_tensor_read(handle, elements, 4L * count), this);
      return elements;
    }

    Tensor mul(Object other) { return op("mul", this, other); }
    Tensor exp() { return op("exp", this); }
    Tensor sin() { return op("sin", this); }
    Tensor cos() { return op("cos", this); }
  }
}
