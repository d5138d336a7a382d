//! Writes a value as CBOR in which equal values have equal bytes.
//!
//! `ciborium` writes the leaves and can read it all back. It would keep the order of a hash table.

use serde::ser::*;

use super::type_path;

type Error = ciborium::ser::Error<std::io::Error>;

/// The head of an array of unstated length.
const ARRAY: u8 = 0x9F;
/// Turns a number into the head of an array of that length.
const ARRAY_OF_LENGTH: u8 = 0x80;
/// The head of a map of unstated length.
const MAP: u8 = 0xBF;
/// The mark that ends an array or a map of unstated length.
const END: u8 = 0xFF;
/// A map of one entry, as a variant is of its name and its data.
const VARIANT: u8 = 0xA1;

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    value.serialize(Writer(&mut bytes))?;
    Ok(bytes)
}

/// Appends one value to the bytes.
struct Writer<'a>(&'a mut Vec<u8>);

/// Whether the order of a collection's items is part of its value.
#[derive(Clone, Copy)]
enum Order {
    Kept,
    Sorted,
}

/// Appends the items of an array or a map whose head has been written.
struct Items<'a> {
    bytes: &'a mut Vec<u8>,
    /// Where each item starts, if their order means nothing.
    starts: Option<Vec<usize>>,
    /// Whether the head gave no length, so that a mark must end the items.
    needs_end_mark: bool,
}

impl<'a> Writer<'a> {
    fn open(self, head: u8, order: Order) -> Result<Items<'a>, Error> {
        self.0.push(head);
        let starts = match order {
            Order::Kept => None,
            Order::Sorted => Some(Vec::new()),
        };
        Ok(Items { bytes: self.0, starts, needs_end_mark: true })
    }

    /// A reader takes no more items than a tuple has, so it would not get to an end mark.
    fn tuple(self, len: usize) -> Result<Items<'a>, Error> {
        let head = self.0.len();
        ciborium::into_writer(&len, &mut *self.0)?;
        self.0[head] |= ARRAY_OF_LENGTH;
        Ok(Items { bytes: self.0, starts: None, needs_end_mark: false })
    }

    fn variant(self, name: &str) -> Result<Self, Error> {
        self.0.push(VARIANT);
        ciborium::into_writer(name, &mut *self.0)?;
        Ok(self)
    }
}

impl Items<'_> {
    /// Begins an item with an element or a key.
    fn start(&mut self, item: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        if let Some(starts) = &mut self.starts {
            starts.push(self.bytes.len());
        }
        self.add(item)
    }

    /// Appends a value that sorting does not separate from what came before it.
    fn add(&mut self, part: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        part.serialize(Writer(self.bytes))
    }

    fn close(self) -> Result<(), Error> {
        if let Some(starts) = self.starts {
            sort_items(self.bytes, starts);
        }
        if self.needs_end_mark {
            self.bytes.push(END);
        }
        Ok(())
    }
}

/// Sorts the items that begin at `starts` by their bytes. The last item ends where `bytes` does.
fn sort_items(bytes: &mut [u8], starts: Vec<usize>) {
    if starts.len() < 2 {
        return;
    }
    let mut bounds = starts;
    bounds.push(bytes.len());
    let mut items: Vec<_> = bounds.windows(2).map(|ends| &bytes[ends[0]..ends[1]]).collect();
    items.sort_unstable();
    let sorted = items.concat();
    bytes[bounds[0]..].copy_from_slice(&sorted);
}

macro_rules! leaves {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(self, value: $type) -> Result<(), Error> {
            ciborium::into_writer(&value, self.0)
        }
    )+};
}

impl<'a> Serializer for Writer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Items<'a>;
    type SerializeTuple = Items<'a>;
    type SerializeTupleStruct = Items<'a>;
    type SerializeTupleVariant = Items<'a>;
    type SerializeMap = Items<'a>;
    type SerializeStruct = Items<'a>;
    type SerializeStructVariant = Items<'a>;

    leaves!(serialize_bool: bool, serialize_char: char, serialize_str: &str);
    leaves!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64);
    leaves!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);
    leaves!(serialize_i128: i128, serialize_u128: u128, serialize_f32: f32, serialize_f64: f64);

    fn serialize_bytes(self, value: &[u8]) -> Result<(), Error> {
        ciborium::into_writer(&ciborium::Value::Bytes(value.to_vec()), self.0)
    }

    fn serialize_unit(self) -> Result<(), Error> {
        ciborium::into_writer(&(), self.0)
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result<(), Error> {
        self.serialize_str(name)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        name: &str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.variant(name)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Items<'a>, Error> {
        self.open(ARRAY, Order::Kept)
    }

    fn serialize_tuple(self, len: usize) -> Result<Items<'a>, Error> {
        self.tuple(len)
    }

    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Items<'a>, Error> {
        self.tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        len: usize,
    ) -> Result<Items<'a>, Error> {
        self.variant(name)?.tuple(len)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Items<'a>, Error> {
        self.open(MAP, Order::Sorted)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Items<'a>, Error> {
        self.open(MAP, Order::Sorted)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        name: &str,
        _: usize,
    ) -> Result<Items<'a>, Error> {
        self.variant(name)?.open(MAP, Order::Sorted)
    }

    /// Serde has no sets, so only the type's name tells one from a list.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Error> {
        let path = type_path::<I>();
        let is_unordered = path.ends_with("HashSet") || path.ends_with("BinaryHeap");
        let order = if is_unordered { Order::Sorted } else { Order::Kept };
        let mut list = self.open(ARRAY, order)?;
        for item in items {
            list.start(&item)?;
        }
        list.close()
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Implements serde's traits for collections. `key` marks those whose items have a field name.
macro_rules! compounds {
    ($($trait:ident::$method:ident($($key:ident)?)),+ $(,)?) => {$(
        impl $trait for Items<'_> {
            type Ok = ();
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: &'static str,)?
                value: &T,
            ) -> Result<(), Error> {
                $(self.start($key)?;)?
                self.add(value)
            }

            fn end(self) -> Result<(), Error> {
                self.close()
            }
        }
    )+};
}

compounds!(
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(key),
    SerializeStructVariant::serialize_field(key),
);

impl SerializeMap for Items<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.start(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.add(value)
    }

    fn end(self) -> Result<(), Error> {
        self.close()
    }
}
